"use strict";
const PAGE = 25;
const SYMBOLS = { regressed: "triangle-up", improved: "triangle-down", inconclusive: "circle-open" };
const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const points = JSON.parse(byId("points").textContent);
let limit = PAGE;

// Plotly reads tags and entities in labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const clip = (text) => (text.length > 56 ? `${text.slice(0, 27)}…${text.slice(-28)}` : text);
const wanted = (text) => text.toLowerCase().includes(byId("search").value.trim().toLowerCase());

function trace(shown, verdict) {
  const own = shown.filter((point) => point.verdict === verdict);
  const ink = colour(verdict) || colour("muted");
  const reach = (end) => own.map((point) => (point.interval ? Math.abs(point.interval[end] - point.change) : 0));
  return {
    name: verdict,
    type: "scatter",
    mode: "markers",
    x: own.map((point) => point.change),
    y: own.map((point) => point.place),
    error_x: { type: "data", symmetric: false, array: reach(1), arrayminus: reach(0), color: ink, width: 3 },
    marker: { color: ink, size: 9, symbol: SYMBOLS[verdict] || "circle" },
    text: own.map((point) => `${plain(point.benchmark)}<br>${point.text}`),
    hoverinfo: "text+name",
  };
}

function plot() {
  const matching = points.filter((point) => point.metric === byId("metric").value && wanted(point.benchmark));
  const shown = matching.slice(0, limit).map((point, place) => ({ ...point, place }));
  const bands = shown.filter((point) => point.least).map(({ least, place }) => ({
    type: "rect", layer: "below", x0: -least, x1: least, y0: place - 0.5, y1: place + 0.5,
    fillcolor: colour("line"), opacity: 0.35, line: { width: 0 },
  }));
  // One wide interval must not squeeze all the others into a dot.
  const farthest = Math.max(0.03, ...shown.map((point) => Math.abs(point.change))) * 2;
  const ends = shown.flatMap((point) => [...(point.interval || [point.change]), -point.least, point.least]);
  const [low, high] = [Math.max(Math.min(-0.01, ...ends), -farthest), Math.min(Math.max(0.01, ...ends), farthest)];
  const margin = (high - low) / 25;
  const layout = {
    height: 110 + 24 * shown.length,
    margin: { t: 60, r: 20, b: 10 },
    font: { color: colour("text"), family: "system-ui, sans-serif" },
    paper_bgcolor: colour("page"),
    plot_bgcolor: colour("page"),
    showlegend: true,
    legend: { orientation: "h", yref: "container", yanchor: "top", y: 0.999, x: 0 },
    shapes: bands,
    xaxis: {
      side: "top", tickformat: "+.1~%", range: [low - margin, high + margin],
      gridcolor: colour("line"), zerolinecolor: colour("muted"),
    },
    yaxis: {
      tickvals: shown.map((point) => point.place), ticktext: shown.map((point) => plain(clip(point.benchmark))),
      range: [shown.length - 0.5, -0.5], automargin: true, showgrid: false, zeroline: false, fixedrange: true,
    },
  };
  const traces = [...new Set(shown.map((point) => point.verdict))].map((verdict) => trace(shown, verdict));
  Plotly.react("chart", traces, layout, { responsive: true, displayModeBar: false });
  byId("shown").textContent =
    `${shown.length} of ${matching.length} changes from base, the worst first, each with its interval if it has one. ` +
    "A change inside the shaded band is too small to count.";
  byId("more").hidden = shown.length === matching.length;
}

byId("search").addEventListener("input", () => {
  for (const row of document.querySelectorAll("details:not(.explanation) tbody tr")) {
    row.hidden = row.matches(".cause") ? row.previousElementSibling.hidden : !wanted(row.cells[0].textContent);
  }
  for (const one of document.querySelectorAll(".explanation")) one.hidden = !wanted(one.firstElementChild.textContent);
  if (points.length) plot();
});

if (points.length) {
  for (const metric of new Set(points.map((point) => point.metric))) {
    byId("metric").add(new Option(metric, metric, false, metric === "latency"));
  }
  byId("metric").addEventListener("change", plot);
  byId("more").addEventListener("click", () => {
    limit *= 4;
    plot();
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", plot);
  plot();
}
