// Lists of failures, and of changes by commit.
"use strict";

/** A card for each benchmark and machine, with each of its reasons in turn. */
function failureList(id, gaps, first) {
  const [shown, more] = shortened(id, [...groupBy(gaps, subjectOf).values()], first);
  return [element("ul", { id, className: "cards" }, shown.map(failureCard)), more];
}

function failureCard(gaps) {
  const [{ benchmark, target, hardware }] = gaps;
  const name = benchmark
    ? link({ benchmark, hardware }, benchmark)
    : ["The setup of ", link({ page: "target", target }, target)];
  const title = element("h3", {}, name, hardware && [" ", muted(`on ${hardware}`)]);
  return element("li", {}, title, [...gaps].sort((one, other) => other.since - one.since).map(gapReason));
}

function gapReason(gap) {
  const word = gap.kind === "failed" && gap.until !== null ? "Failed" : GAP_WORDS[gap.kind];
  const when = gap.until === null
    ? [" since ", commitLink(gap.since)]
    : [" from ", commitLink(gap.since), " until ", commitLink(gap.until)];
  return element("div", { className: "reason" },
    element("p", {}, gap.kind === "failed" ? toned(true, word) : word, gap.stage && ` at ${gap.stage}`, when,
      gap.good !== null && [". Last good: ", commitLink(gap.good)]),
    gap.message && element("pre", {}, gap.message),
    gap.cause && element("p", {}, `Cause: ${gap.cause}`));
}

/** Commits with a regression come first, and within a commit so do its regressions. Otherwise the newest is first. */
function changeList(changes, first) {
  if (!changes.length) return remark("No step or drift was found.");
  const isOpen = (change) => change.worse && !change.mended;
  const groups = [...groupBy(changes, (change) => change.bad).values()];
  groups.sort((one, other) => other.some(isOpen) - one.some(isOpen));
  const [shown, more] = shortened("changes", groups, first);
  return [element("ul", { id: "changes", className: "cards" }, shown.map(commitCard)), more];
}

function commitCard(changes) {
  const [{ bad }] = changes;
  const [, date, subject] = site.commits[bad];
  const [shown, more] = shortened(`at-${idOf(bad, 7)}`, [...changes].sort((one, other) => other.worse - one.worse), 5);
  return element("li", {}, element("h3", {}, commitLink(bad), ` ${subject} `, muted(date)), shown.map(changeLines), more);
}

function changeLines(change) {
  const { series, good, bad, span } = change;
  const confirmation = series.command.replace("GOOD", idOf(span[0])).replace("BAD", idOf(span[1]));
  const distance = `${counted(bad - good, "commit")} before`;
  const diff = webLink(`compare/${idOf(good, 64)}...${idOf(bad, 64)}`, distance);
  const between = bad - good > 1 && [", ", diff || distance];
  return element("div", { className: "reason" },
    element("p", {}, toned(change.worse, verdictOf(change)), " ", seriesLink(series), ` ${series.metric}`),
    remark(`${quantity(change.before, series.unit)} → ${quantity(change.after, series.unit)}. `,
      change.worse ? "Last good: " : "Last before: ", commitLink(good), between, ".",
      change.mended && [" Mended at ", commitLink(change.mended), "."]),
    change.cause && element("p", {}, `Cause: ${change.cause}`),
    change.versions && element("p", {}, `Changed with it: ${change.versions.join(", ")}`),
    change.worse && command(confirmation));
}
