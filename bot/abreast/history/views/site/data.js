// Loading the files under data/, and looking things up in the overview. A commit is a position in `site.commits`.
"use strict";

const received = new Map();
const requests = new Map();
let site;

/** Each file under data/ is one call of this. */
function receive(name, content) {
  received.set(name, content);
}

async function load(name) {
  if (!requests.has(name)) {
    requests.set(name, new Promise((onload, reject) => {
      const onerror = () => {
        requests.delete(name);
        reject(new Error(`data/${name}.js did not load. Reload the page.`));
      };
      document.head.append(element("script", { src: `data/${name}.js?${site?.version ?? Date.now()}`, onload, onerror }));
    }));
  }
  await requests.get(name);
  return received.get(name);
}

async function loadSite() {
  site = await load("overview");
  site.gaps.push(...site.failures);
  site.gapsBySubject = groupBy(site.gaps, subjectOf);
  site.byBenchmark = groupBy(site.series, (row) => row.benchmark);
  for (const change of site.changes) change.series = site.series[change.series];
}

function unpacked(Kind, base64) {
  return new Kind(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function distinct(items) {
  return [...new Set(items)];
}

/** A gap with no benchmark is a whole target's. */
function subjectOf({ benchmark, hardware, target }) {
  return JSON.stringify([benchmark, benchmark ? hardware : target]);
}

function gapsOf(series) {
  const subjects = [subjectOf(series), subjectOf({ benchmark: "", target: series.target })];
  return subjects.flatMap((subject) => site.gapsBySubject.get(subject) ?? []);
}

/** Why a series' last figure no longer holds. */
function openGap(series) {
  return gapsOf(series).find((gap) => gap.until === null);
}

function covers(gap, position) {
  return gap.since <= position && position < (gap.until ?? Infinity);
}

function spans(change, position) {
  return change.good < position && position <= change.bad;
}

/** The position of the one commit whose id begins so. */
function findCommit(text) {
  const start = (text ?? "").trim().toLowerCase();
  if (!/^[0-9a-f]{4,64}$/.test(start)) return null;
  const first = site.commits.findIndex(([id]) => id.startsWith(start));
  return first >= 0 && first === site.commits.findLastIndex(([id]) => id.startsWith(start)) ? first : null;
}

function idOf(position, length = 12) {
  return site.commits[position][0].slice(0, length);
}

/** The series that stand for a suite: its latencies, or all that restate no other if it has none. */
function timings(series) {
  const latencies = series.filter((row) => site.latencies.includes(row.metric));
  return latencies.length ? latencies : series.filter((row) => !row.follows);
}
