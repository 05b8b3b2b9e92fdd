// One benchmark's page: its chart, alone or against another target or variant.
"use strict";

async function benchmarkPage(view) {
  const name = site.byBenchmark.has(view.benchmark) ? view.benchmark
    : site.series.find((row) => row.former.includes(view.benchmark))?.benchmark ?? view.benchmark;
  const all = site.byBenchmark.get(name) ?? [];
  const ownGaps = site.gaps.filter((gap) => gap.benchmark === name);
  if (!all.length && !ownGaps.length) {
    return unknownPage(`History has no benchmark "${name}". A new one appears once it has run after a merge.`);
  }

  const newestFirst = [...all].sort((one, other) => other.last - one.last);
  const machines = distinct([...newestFirst, ...ownGaps].map(machineName));
  const machine = machines.includes(view.hardware) ? view.hardware : machines[0];
  const onMachine = newestFirst.filter((row) => machineName(row) === machine);
  const metrics = distinct(onMachine.map((row) => row.metric)).sort();
  const metric = [view.metric, ...site.latencies, metrics[0]].find((one) => metrics.includes(one));
  const row = onMachine.find((one) => one.metric === metric);
  const gaps = row ? gapsOf(row) : ownGaps.filter((gap) => machineName(gap) === machine);
  const failingOn = ownGaps.filter((gap) => gap.kind === "failed" && gap.until === null).map(machineName);
  const machineLabel = (one) => (failingOn.includes(one) ? `${one} (failing)` : one);
  const failing = gaps.filter((gap) => site.failures.includes(gap));
  const earlier = gaps.filter((gap) => !failing.includes(gap));

  return [
    heading(name),
    [[view.metric, metrics], [view.hardware, machines]].map(([asked, known]) =>
      asked && !known.includes(asked) && element("p", {}, `It has no figures for "${asked}".`)),
    machines.length > 1 && tabs("hardware", machines, machine, machineLabel),
    failing.length > 0 && failureList("failures", failing, 5),
    row && [tabs("metric", metrics, metric), ...await seriesParts(row, view)],
    !row && remark("It has never passed on this machine."),
    earlier.length > 0 && [heading("Gaps", earlier.length), failureList("gaps", earlier, 5)],
  ];
}

function tabs(key, names, current, label = (name) => name) {
  const tabOf = (name) => tab({ ...currentView(), [key]: name }, label(name), name === current);
  return element("nav", { ariaLabel: key }, names.map(tabOf));
}

async function seriesParts(row, view) {
  const rivals = new Map(site.series.filter((other) => other !== row && isComparable(row, other)).map((other) =>
    [other.hardware === row.hardware ? other.benchmark : `${other.benchmark} on ${machineName(other)}`, other]));
  const rival = rivals.get(view.against) ?? [...rivals.values()].find((one) => one.benchmark === view.against);
  const rivalName = [...rivals].find(([, one]) => one === rival)?.[0] ?? view.against;
  const [own, other] = await Promise.all([row, rival].map((one) => one && lineOf(one)));
  const facts = [
    `${row.better} is better`,
    row.noise && `noise ${(row.noise * 100).toFixed(1)}% from run to run (the band is twice that)`,
    row.hardware,
    row.former.length && `formerly ${row.former.join(", ")}`,
  ].filter(Boolean).map((fact) => ` · ${fact}`);
  return [
    element("p", { id: "latest" }, !openGap(row) && "Latest ", latestOf(row), muted(facts)),
    (rivals.size > 0 || view.against) && rivalChoice([...rivals.keys()], rivalName),
    rangeControls(),
    plot("chart", row.metric, other ? [own, { ...other, name: view.against }] : [own]),
    other && plot("ratio", `${row.benchmark} ÷ ${view.against}`, [ratioOf(own, other)]),
    heading("Changes", own.changes.length),
    changeList(own.changes, 10),
  ];
}

/** Another case, target, variant or machine of the same model. */
function isComparable(row, other) {
  const model = (one) => one.benchmark.split("/")[0];
  return other.metric === row.metric && other.unit === row.unit && model(other) === model(row);
}

async function lineOf(row) {
  const { line, ...packed } = await load(row.file);
  const [positions, values] = [[...unpacked(Int32Array, packed.positions)], [...unpacked(Float64Array, packed.values)]];
  const changes = site.changes.filter((change) => change.series === row);
  const { benchmark: name, unit, noise } = row;
  return { name, unit, noise, positions, values, level: line, gaps: gapsOf(row), changes };
}

/** At the commits that both have. */
function ratioOf(line, other) {
  const divisors = new Map(other.positions.map((position, point) => [position, other.values[point]]));
  const points = [...line.positions.keys()].filter((point) => divisors.get(line.positions[point]));
  const values = points.map((point) => line.values[point] / divisors.get(line.positions[point]));
  return { unit: "×", positions: points.map((point) => line.positions[point]), values };
}
