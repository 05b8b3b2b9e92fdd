// Figures and verdicts, as people read them.
"use strict";

const GAP_WORDS = { failed: "Failing", xfailed: "Fails as expected", retired: "Retired" };
const SCALES = [
  [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]],
  [["ns", 1], ["µs", 1e3], ["ms", 1e6], ["s", 1e9]],
];

function noSuchCommit(text) {
  return `History has no commit "${text}", or several that begin so.`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The unit to show a figure in, and what to divide by. */
function shownUnit(value, unit) {
  const scale = SCALES.find((units) => units.some(([name]) => name === unit));
  if (!scale || !value) return [unit === "count" ? "" : unit, 1];
  const own = new Map(scale).get(unit);
  const [name, size] = scale.findLast(([, size]) => Math.abs(value) * own >= size) ?? scale[0];
  return [name, size / own];
}

function number(value, digits = 4) {
  const whole = Math.abs(value) >= 10 ** (digits - 1);
  return value.toLocaleString("en", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

function quantity(value, unit) {
  const [name, scale] = shownUnit(value, unit);
  return `${number(value / scale)} ${name}`.trim();
}

function signed(fraction, decimals = 1) {
  const size = Math.abs(fraction * 100).toFixed(decimals);
  return `${fraction < 0 && Number(size) ? "-" : "+"}${size}%`;
}

function sizeOf(change) {
  const arrow = change.after > change.before ? "↑" : "↓";
  return change.size === null ? `${arrow} from 0` : `${Math.abs(change.size * 100).toFixed(1)}%${arrow}`;
}

function verdictOf(change) {
  if (change.kind === "drift") return `${sizeOf(change)} drifted ${change.worse ? "worse" : "better"}`;
  return `${sizeOf(change)} ${change.worse ? "regressed" : "improved"}`;
}
