"use strict";
const PAGE = 25;
const MARKS = { regressed: "▲", improved: "▼", inconclusive: "○" };
const byId = (id) => document.getElementById(id);
const points = JSON.parse(byId("points").textContent);
const sections = [...document.querySelectorAll("details")].map((details) => ({ details, wasOpen: details.open }));

// The address holds the filter, the metric and the length of the plot.
const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function go(changes, { replace = false, isTyping = false } = {}) {
  const address = `#${new URLSearchParams(Object.entries({ ...view(), ...changes }).filter(([, value]) => value))}`;
  history[replace ? "replaceState" : "pushState"]({ isTyping }, "", address);
  show();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Each word may be anywhere in the name, or in the name of the row's metric. */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

function filter(query) {
  const isWanted = matcher(query);
  const isFiltered = Boolean(query.trim());
  byId("remarks").hidden = isFiltered;
  let found = 0;
  for (const { details, wasOpen } of sections) {
    const items = [...details.querySelectorAll("[data-name]")];
    if (details.dataset.name) details.hidden = !isWanted(details.dataset.name);
    if (!items.length) continue;
    for (const item of items) item.hidden = !isWanted(item.dataset.name);
    const count = items.filter((item) => !item.hidden).length;
    const total = items.length.toLocaleString("en");
    details.querySelector(".count").textContent = isFiltered ? `${count.toLocaleString("en")} of ${total}` : total;
    details.hidden = !count;
    details.open = isFiltered || wasOpen;
    found += count;
  }
  const rows = `${found.toLocaleString("en")} ${found === 1 ? "row matches" : "rows match"}.`;
  byId("found").textContent = isFiltered ? (found ? rows : `No benchmark matches "${query}".`) : "";
}

function plot(query, metric, limit) {
  const isWanted = matcher(query);
  const matching = points.filter((point) => point.metric === metric && isWanted(`${point.benchmark} ${metric}`));
  const shown = matching.slice(0, limit);
  // One wide interval must not squeeze all the others into a dot.
  const farthest = Math.max(0.03, ...shown.map((point) => Math.abs(point.change))) * 2;
  const ends = shown.flatMap((point) => [...(point.interval || [point.change]), -point.least, point.least]);
  const [low, high] = [Math.max(Math.min(-0.01, ...ends), -farthest), Math.min(Math.max(0.01, ...ends), farthest)];
  const place = (change) => 100 * Math.max(0, Math.min(1, (change - low) / (high - low)));
  const span = (className, start, end, text = "") => {
    const made = element("span", className, text);
    Object.assign(made.style, { left: `${place(start)}%`, width: `${place(end) - place(start)}%` });
    return made;
  };
  const row = (point) => {
    const track = element("div", "track", span("band", -point.least, point.least), span("zero", 0, 0),
      span("interval", ...(point.interval || [point.change, point.change])),
      span("point", point.change, point.change, MARKS[point.verdict] ?? "●"));
    track.ariaHidden = "true";
    return element("li", point.verdict, element("span", "name", point.benchmark), track,
      element("span", "size", `${point.text} ${point.verdict}`));
  };
  byId("chart").replaceChildren(...shown.map(row));
  const [left, right] = [low, high].map((end) => `${end > 0 ? "+" : ""}${(100 * end).toFixed(1)}%`);
  byId("shown").textContent = `${shown.length} of ${matching.length} changes from base, the worst first, on a scale from ` +
    `${left} to ${right}. A change inside the shaded band is too small to count.`;
  byId("more").hidden = shown.length === matching.length;
}

function show() {
  const { q = "", metric, shown } = view();
  if (byId("search").value !== q) byId("search").value = q;
  filter(q);
  if (!points.length) return;
  const metrics = [...byId("metric").options].map((option) => option.value);
  byId("metric").value = [metric, "latency", metrics[0]].find((name) => metrics.includes(name));
  plot(q, byId("metric").value, Number(shown) || PAGE);
}

byId("search").oninput = ({ target }) => go({ q: target.value }, { replace: history.state?.isTyping, isTyping: true });
if (points.length) {
  for (const metric of new Set(points.map((point) => point.metric))) byId("metric").add(new Option(metric, metric));
  byId("metric").onchange = ({ target }) => go({ metric: target.value });
  byId("more").onclick = () => go({ shown: 4 * (Number(view().shown) || PAGE) }, { replace: true });
}
window.onpopstate = show;
show();
