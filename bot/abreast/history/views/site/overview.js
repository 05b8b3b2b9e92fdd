// The first page: what fails, what changed lately, and every series.
"use strict";

function overviewOf(site, view) {
  const words = (view.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = (row) =>
    words.every((word) => `${row.benchmark} ${row.metric ?? ""} ${row.former ?? ""}`.toLowerCase().includes(word)) &&
    (!view.target || row.target === view.target) &&
    (!view.metric || row.metric === view.metric);
  const series = site.series.filter(wanted);
  const changes = site.changes.filter((change) => wanted(site.series[change.series]));
  const failures = site.failures.filter(wanted);

  const seen = new Map();
  for (const row of site.series) seen.set(row.benchmark, (seen.get(row.benchmark) ?? new Set()).add(row.hardware));
  const name = (row) => {
    const hardware = seen.get(row.benchmark).size > 1 ? site.hardware[row.hardware] : "";
    const href = address({ benchmark: row.benchmark, metric: row.metric, hardware });
    return [element("a", { href }, row.benchmark), hardware && element("div", { className: "muted" }, hardware)];
  };
  const of = (change) => site.series[change.series];
  const section = (title, rows, empty, id, first, columns) => [
    element("h2", {}, title, muted(rows.length.toLocaleString("en"))),
    rows.length ? table(id, columns, rows, first) : element("p", { className: "muted" }, empty),
  ].flat();

  return [
    ...section("Recent changes", changes, "No step or drift was found.", "changes", 10, [
      ["Date", "muted", (change) => site.commits[change.bad][1]],
      ["Benchmark", "wraps", (change) => name(of(change))],
      ["Metric", "", (change) => of(change).metric],
      ["Change", "", verdictOf],
      ["Commit", "clips", (change) => whereOf(site, site.commits, change)],
      ["Around it", "", (change) => sparkline(change.spark)],
    ]),
    ...(failures.length ? section("Failing", failures, "", "failures", 5, [
      ["Benchmark", "wraps", (row) => element("a", { href: address({ benchmark: row.benchmark }) }, row.benchmark)],
      ["Since", "", (row) => commitLink(site, site.commits[row.since])],
      ["Stage", "worse", (row) => row.stage],
      ["Message", "wraps", (row) => row.message],
    ]) : []),
    ...section("All series", series, site.series.length ? "Nothing matches." : "No run is stored yet.", "series", 50, [
      ["Benchmark", "wraps", name],
      ["Metric", "", (row) => row.metric],
      ["Latest", "number", (row) => quantity(row.latest, row.unit)],
      ["Noise", "number muted", (row) => (row.noise ? `${(row.noise * 100).toFixed(1)}%` : "–")],
      ["Commits", "number muted", (row) => row.runs.toLocaleString("en")],
      ["Last 60 runs", "", (row) => sparkline(row.spark)],
    ]),
    ...site.problems.map((problem) => element("p", { className: "muted" }, problem)),
  ];
}
