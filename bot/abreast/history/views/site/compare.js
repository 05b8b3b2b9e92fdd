// Any two commits, side by side. The sums are those of history/comparison.py, which gives the reasons for them.
"use strict";

const SNAPSHOT_FIELDS = ["value", "position", "chain", "total", "variance", "inputs"];
const USUAL_RANGE = 100;

async function comparePage(view) {
  if (site.newest === null) return unknownPage("No run is stored yet.");
  const end = view.head ? findCommit(view.head) : site.newest;
  const start = view.base ? findCommit(view.base) : Math.max(0, end - USUAL_RANGE);
  const top = [heading("Compare commits"), compareForm(view, start, end)];
  if (start === null || end === null) {
    return [top, element("p", {}, noSuchCommit(start === null ? view.base : view.head))];
  }
  const inTarget = (row) => !view.target || row.target === view.target;
  const all = site.series.filter(inTarget);
  const series = view.metric ? all.filter((row) => row.metric === view.metric) : timings(all);
  const rows = comparedRows(series, ...await Promise.all([start, end].map(snapshotsAt)), start + end);
  const gapsAt = (position) => site.gaps.filter((gap) => inTarget(gap) && covers(gap, position));
  const [before, after] = [start, end].map(gapsAt);
  const isFailure = (gap) => gap.kind === "failed";
  const lacking = (gaps, others) => {
    const subjects = new Set(others.map(subjectOf));
    return gaps.filter((gap) => isFailure(gap) && !subjects.has(subjectOf(gap)));
  };
  const failures = [
    ["began", "Began failing", lacking(after, before.filter(isFailure))],
    ["stopped", "Stopped failing", lacking(before, after)],
  ];
  return [
    top,
    element("p", { id: "overall" }, "From ", commitLink(start), " to ", commitLink(end), ": ", overall(rows), "."),
    failures.map(([id, title, gaps]) => gaps.length > 0 && [heading(title, gaps.length), failureList(id, gaps, 5)]),
    rows.length > 0 && [heading("Each benchmark's share", rows.length), table("shares", [
      ["Benchmark", "name", (row) => seriesLink(row.series)],
      ["Metric", "", (row) => row.series.metric],
      ["Before", "number", (row) => quantity(row.before, row.series.unit)],
      ["After", "number", (row) => quantity(row.after, row.series.unit)],
      ["Change", "number", (row) => [signed(Math.expm1(row.logRatio)), " ", clearVerdict(row.cost, row.error)]],
      ["99% interval", "number", (row) => (row.error === null ? "–" : intervalOf(row.logRatio, row.error))],
      ["Share", "number", (row) => signed(Math.expm1(row.cost / rows.length), 2)],
      ["From", "muted", (row) => (row.isPaired ? "paired runs" : "figures")],
    ], rows, 50)],
  ];
}

function compareForm(view, start, end) {
  const field = (name, label, position) => {
    const value = position === null ? view[name] ?? "" : idOf(position);
    const input = element("input", { id: `commit-${name}`, name, value, autocomplete: "off" });
    return element("label", {}, `${label} `, input);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    go({ ...view, ...Object.fromEntries(new FormData(event.target)) });
  };
  const range = (count) => {
    const [base, head] = [idOf(Math.max(0, site.newest - count)), idOf(site.newest)];
    return link({ ...view, base, head }, `Last ${counted(count, "commit")}`);
  };
  return [
    element("form", { onsubmit }, field("base", "Base", start), field("head", "Head", end),
      element("button", { id: "compare" }, "Compare"),
      choiceAmong("target", "Target", "All targets", site.series.map((row) => row.target)),
      choiceAmong("metric", "Metric", "Latencies", site.series.map((row) => row.metric))),
    element("nav", { ariaLabel: "Range" }, [1, ...LAST_COMMITS].map(range)),
  ];
}

async function snapshotsAt(position) {
  const { series, snapshots } = await load(`at-${Math.floor(position / site.block)}`);
  const bytes = atob(snapshots);
  const size = 4 * SNAPSHOT_FIELDS.length;
  return new Map(series.map((row, index) => {
    const offset = (index * site.block + position % site.block) * size;
    const floats = new DataView(Uint8Array.from(bytes.slice(offset, offset + size), (byte) => byte.charCodeAt(0)).buffer);
    return [site.series[row], Object.fromEntries(SNAPSHOT_FIELDS.map((name, at) => [name, floats.getFloat32(4 * at, true)]))];
  }));
}

/** Worst first. Of several machines, the one whose runs lie nearest to the two commits counts. */
function comparedRows(series, befores, afters, asked) {
  const rows = series.map((row) => comparedRow(row, befores.get(row), afters.get(row), asked)).filter(Boolean);
  const machines = groupBy(rows, (row) => JSON.stringify([row.series.benchmark, row.series.metric]));
  const nearest = [...machines.values()].map((own) => own.reduce((best, row) => (row.lag < best.lag ? row : best)));
  return nearest.sort((one, other) => other.cost - one.cost);
}

function comparedRow(series, before, after, asked) {
  if (!(before?.value > 0 && after?.value > 0) || before.position === after.position) return null;
  if (before.inputs !== after.inputs) return null;
  let logRatio = Math.log(after.value / before.value);
  let error = series.error && series.error * Math.SQRT2;
  const [paired, pairedError] = [after.total - before.total, Math.sqrt(Math.abs(after.variance - before.variance))];
  const disagree = Math.abs(paired - logRatio) > site.critical * Math.hypot(error, pairedError);
  const isPaired = before.chain === after.chain && (error === null || pairedError <= error || disagree);
  if (isPaired) [logRatio, error] = [paired, pairedError];
  const cost = series.better === "lower" ? logRatio : -logRatio;
  const lag = asked - before.position - after.position;
  return { series, before: before.value, after: after.value, logRatio, cost, error, isPaired, lag };
}

function overall(rows) {
  if (!rows.length) return "no benchmark has figures from two runs";
  const cost = sum(rows.map((row) => row.cost)) / rows.length;
  const [size, scope] = [element("strong", {}, signed(Math.expm1(cost))), `, over ${counted(rows.length, "benchmark")}`];
  if (rows.some((row) => row.error === null)) return [size, ", with too few runs for an interval", scope];
  let variance = 0;
  for (const [target, own] of groupBy(rows, (row) => (row.isPaired ? null : row.series.target))) {
    const shared = target === null ? 0 : site.targets.find(({ name }) => name === target)?.correlation ?? 1;
    variance += shared * sum(own.map((row) => row.error)) ** 2 + (1 - shared) * sum(own.map((row) => row.error ** 2));
  }
  const error = Math.sqrt(variance) / rows.length;
  return [size, ` (${intervalOf(cost, error)}), `, clearVerdict(cost, error) || "no clear change", scope];
}

function clearVerdict(cost, error) {
  return error !== null && Math.abs(cost) > site.critical * error && toned(cost > 0, cost > 0 ? "worse" : "better");
}

function intervalOf(logRatio, error) {
  return [-1, 1].map((side) => signed(Math.expm1(logRatio + side * site.critical * error))).join(" to ");
}

function sum(numbers) {
  return numbers.reduce((total, one) => total + one, 0);
}
