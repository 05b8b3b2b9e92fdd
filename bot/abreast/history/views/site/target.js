// One target's page: its index and pass rate over time, alone or against another target.
"use strict";

async function targetPage(view) {
  const [target, rival] = [view.target, view.against].map((name) => site.targets.find((one) => one.name === name));
  if (!target) return unknownPage(`History has no target "${view.target ?? ""}".`);
  const lines = await Promise.all([target, rival].filter(Boolean).map(linesOfTarget));
  const others = site.targets.map(({ name }) => name).filter((name) => name !== target.name);
  const failures = site.failures.filter((gap) => gap.target === target.name);
  return [
    heading(target.name),
    failures.length > 0 && failureList("failures", failures, 3),
    others.length > 0 && rivalChoice(others),
    rangeControls(),
    plot("index", "Index", lines.map(({ index }) => index)),
    remark("The index starts at 100, and moves by the geometric mean of the suite's changes. Lower is better."),
    plot("pass-rate", "Pass rate", lines.map(({ passRate }) => passRate)),
    rival && ratioTable(target.name, rival.name),
  ];
}

async function linesOfTarget({ name, file }) {
  const { index, counts } = await load(file);
  const gaps = site.gapsBySubject.get(subjectOf({ benchmark: "", target: name })) ?? [];
  const rates = counts.map(([, passing, total]) => (total ? 100 * passing / total : 0));
  return {
    index: { name, unit: "", gaps, positions: [], values: [], ...index },
    passRate: { name, unit: "%", gaps, positions: counts.map(([position]) => position), values: rates },
  };
}

/** The latest figures of the benchmarks that differ only in their target. */
function ratioTable(name, rival) {
  const key = (row) => JSON.stringify([row.benchmark.split("/").toSpliced(2, 1), row.metric, row.unit]);
  const latest = (target) => new Map(timings(site.series.filter((row) => row.target === target))
    .filter((row) => !openGap(row) && row.latest > 0)
    .sort((one, other) => one.last - other.last)
    .map((row) => [key(row), row]));
  const others = latest(rival);
  const pairs = [...latest(name)].filter(([shared]) => others.has(shared))
    .map(([shared, row]) => [row, others.get(shared)]);
  const ratio = ([row, other]) => row.latest / other.latest;
  if (!pairs.length) return remark("The two targets have no benchmark in common.");
  const mean = Math.exp(sum(pairs.map((pair) => Math.log(ratio(pair)))) / pairs.length);
  return [
    heading(`${name} ÷ ${rival}`),
    element("p", { id: "mean" }, `The geometric mean is ${number(mean, 3)}×, over ${counted(pairs.length, "benchmark")}.`),
    table("ratios", [
      ["Benchmark", "name", ([row]) => seriesLink(row)],
      ["Metric", "", ([row]) => row.metric],
      [name, "number", ([row]) => latestOf(row)],
      [rival, "number", ([, other]) => latestOf(other)],
      ["Ratio", "number", (pair) => `${number(ratio(pair), 3)}×`],
    ], pairs.sort((one, other) => ratio(other) - ratio(one)), 50),
  ];
}
