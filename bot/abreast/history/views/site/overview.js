// The first page: what fails, how each target is doing, what changed, and every series.
"use strict";

function overviewPage(view) {
  const words = (view.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const commit = words.length === 1 ? findCommit(words[0]) : null;
  const isNamed = (text) => words.every((word) => text.toLowerCase().includes(word));
  const inTarget = (row) => !view.target || row.target === view.target;
  const inScope = (row) => inTarget(row) && (!view.metric || row.metric === view.metric);
  const isWanted = (row) => inScope(row) && isNamed(`${row.benchmark} ${row.metric} ${row.former}`);
  const series = site.series.filter(isWanted);
  const isAtCommit = (change) => commit !== null && inScope(change.series) && spans(change, commit);
  const matching = site.changes.filter((change) => isWanted(change.series) || isAtCommit(change));
  const changes = view.only ? matching.filter((change) => change.worse) : matching;
  // A failure has no metric, so no metric's name hides it.
  const metrics = distinct(site.series.map((row) => row.metric));
  const isSought = (gap) => !gap.benchmark || gap.since === commit || isNamed(`${gap.benchmark} ${metrics}`);
  const failures = site.failures.filter(inTarget).filter(isSought);
  const targets = site.targets.filter(({ name }) => inTarget({ target: name }));

  return [
    filterForm(view, metrics),
    commit !== null && element("p", { id: "found" }, "Commit ", commitLink(commit), ` ${site.commits[commit][2]}`),
    failures.length > 0 && [heading("Failing", groupBy(failures, subjectOf).size), failureList("failures", failures, 3)],
    targets.length > 0 && !words.length && [heading("Targets"), table("targets", [
      ["Target", "name", ({ name }) => link({ page: "target", target: name }, name)],
      ["Passing", "number", ({ passing, total }) => `${passing} of ${total}`],
      ["Index", "number", ({ index }) => (index ? number(index) : "–")],
      ["Last 60 runs", "", ({ spark }) => spark && sparkline(spark)],
      ["Overall change", "", ({ name }) => link({ page: "compare", target: name }, "Compare commits")],
    ], targets, 10)],
    heading("Changes", changes.length),
    changeList(changes, 5),
    heading("All series", series.length),
    series.length ? table("series", [
      ["Benchmark", "name", seriesLink],
      ["Metric", "", (row) => row.metric],
      ["Latest", "number", latestOf],
      ["Noise", "number muted", (row) => (row.noise ? `${(row.noise * 100).toFixed(1)}%` : "–")],
      ["Commits", "number muted", (row) => row.runs.toLocaleString("en")],
      ["Last 60 runs", "", (row) => sparkline(row.spark)],
    ], series, 50) : remark(whyNoSeries(view, commit)),
    site.problems.map((problem) => remark(problem)),
  ];
}

function whyNoSeries(view, commit) {
  if (!site.measured) return "No run is stored yet.";
  return view.q && commit === null ? `No series or commit matches "${view.q}".` : "No series matches.";
}

/** The search box outlives each rendering, so that typing goes on undisturbed. A burst of typing is one step for Back. */
const searchBox = element("input", {
  id: "search", type: "search", autocomplete: "off", placeholder: "Search benchmarks or a commit id", ariaLabel: "Search",
  oninput: () => go({ ...currentView(), q: searchBox.value }, { replace: history.state?.isTyping, isTyping: true }),
});
const filterChoices = element("span", { className: "choices" });
const filters = element("form", { role: "search", onsubmit: (event) => event.preventDefault() }, searchBox, filterChoices);

function filterForm(view, metrics) {
  if (searchBox.value !== (view.q ?? "")) searchBox.value = view.q ?? "";
  filterChoices.replaceChildren(
    choiceAmong("target", "Target", "All targets", [...site.series, ...site.failures].map((row) => row.target)),
    choiceAmong("metric", "Metric", "All metrics", metrics),
    choice("only", "Changes", [["", "All changes"], ["regressions", "Regressions only"]]));
  return filters;
}

function commitPage(view) {
  const position = findCommit(view.commit);
  if (position === null) return unknownPage(noSuchCommit(view.commit));
  const [id, date, subject] = site.commits[position];
  const changes = site.changes.filter((change) => spans(change, position));
  const failures = site.gaps.filter((gap) => gap.kind === "failed" && covers(gap, position));
  const compare = (text, base, head) => link({ page: "compare", base, head }, text);
  const parent = position > 0 && compare("Compare with its parent", idOf(position - 1), idOf(position));
  const later = position < site.newest && compare("Compare with the newest", idOf(position));
  return [
    heading(`${id.slice(0, 7)} ${subject}`),
    remark(date),
    element("nav", { ariaLabel: "Commit" }, webLink(`commit/${id}`, "Open the commit"), parent, later),
    failures.length > 0 && [heading("Failing at this commit", failures.length), failureList("failures", failures, 5)],
    heading("Changes", changes.length),
    changeList(changes, 20),
  ];
}

function unknownPage(why) {
  return [heading("Not found"), element("p", {}, why), element("p", {}, link({}, "See all benchmarks"))];
}
