// One benchmark's page. The chart library and the series are loaded only here.
"use strict";

/** Returns the page's elements, and what to call once they are in the document. */
async function benchmarkOf(site, view) {
  const back = element("p", {}, element("a", { href: "#" }, "← All benchmarks"));
  const all = site.series.filter((row) => row.benchmark === view.benchmark || row.former.includes(view.benchmark));
  const failures = site.failures.filter((row) => row.benchmark === view.benchmark).map((row) =>
    element("p", {}, element("span", { className: "worse" }, "Failing"), " since ",
      commitLink(site, site.commits[row.since]), `: ${row.message}`));
  if (!all.length) {
    const why = "History has no figures for this benchmark. It gets some once it has passed after a merge.";
    return [[back, element("h2", {}, view.benchmark), ...failures, element("p", { className: "muted" }, why)]];
  }

  const metrics = [...new Set(all.map((row) => row.metric))];
  const metric = [view.metric, "latency", "time-per-token", metrics[0]].find((name) => metrics.includes(name));
  const machines = all.filter((row) => row.metric === metric).sort((one, other) => other.last - one.last);
  const row = machines.find((one) => site.hardware[one.hardware] === view.hardware) ?? machines[0];
  const [data, commits] = await Promise.all([
    loadData(row.file, site.version), loadData("commits", site.version), loadScript("plotly.min.js"),
  ]);

  const tabs = (key, names, current) => element("nav", { ariaLabel: key }, names.map((name) => element("a", {
    href: address({ ...view, metric, [key]: name }), ariaCurrent: name === current ? "page" : null,
  }, name || "Unknown hardware")));
  const facts = [
    `Latest ${quantity(row.latest, row.unit)}`,
    `${row.better} is better`,
    row.noise && `noise ${(row.noise * 100).toFixed(1)}% from run to run (the band is twice that)`,
    site.hardware[row.hardware],
    row.former.length && `formerly ${row.former.join(", ")}`,
  ];
  const chart = element("div", { id: "chart" });
  const changes = [...data.changes].reverse();
  const hardware = [...new Set(machines.map((one) => site.hardware[one.hardware]))];
  const page = [
    back,
    element("h2", {}, row.benchmark),
    ...failures,
    tabs("metric", metrics, metric),
    hardware.length > 1 && tabs("hardware", hardware, site.hardware[row.hardware]),
    element("p", { className: "muted" }, facts.filter(Boolean).join(" · ")),
    chart,
    element("h2", {}, "Changes", muted(String(changes.length))),
    ...(changes.length ? table("changes", [
      ["Date", "muted", (change) => commits[change.bad][1]],
      ["Change", "", verdictOf],
      ["Before", "number", (change) => quantity(change.before, row.unit)],
      ["After", "number", (change) => quantity(change.after, row.unit)],
      ["Commit", "wraps", (change) => whereOf(site, commits, change)],
    ], changes, 20) : [element("p", { className: "muted" }, "No step or drift was found.")]),
  ];
  return [page.filter(Boolean), () => draw(chart, site, row, data, commits)];
}

/** Plotly reads a few HTML tags in its labels. */
function literal(text) {
  return text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

async function draw(chart, site, row, data, commits) {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const [unit, scale] = shownUnit(row.latest, row.unit);
  const x = data.positions;
  const level = (share) => ({
    x: data.line.map(([point]) => x[point]), y: data.line.map(([, value]) => value * (1 + share) / scale),
    mode: "lines", hoverinfo: "skip", line: { width: 0 },
  });
  const traces = [
    level(-2 * row.noise),
    { ...level(2 * row.noise), name: "noise", fill: "tonexty", fillcolor: colour("band") },
    { ...level(0), name: "level", line: { width: 1.5, color: colour("accent") } },
    {
      name: "runs", x, y: data.values.map((value) => value / scale), mode: "markers",
      marker: { size: x.length > 600 ? 3 : 5, color: colour("accent"), opacity: 0.65 },
      hoverinfo: "text",
      text: x.map((position, index) => {
        const [id, date, subject] = commits[position];
        const lines = [quantity(data.values[index], row.unit), `${id.slice(0, 7)} · ${date}`, subject.slice(0, 80)];
        return lines.map(literal).join("<br>");
      }),
    },
  ];
  const tone = (change) => colour(change.worse ? "worse" : "better");
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  const ticks = (from, to) => {
    const shown = x.filter((position) => from <= position && position <= to);
    const every = Math.ceil(shown.length / Math.max(2, chart.clientWidth / 140));
    const tickvals = shown.filter((_, index) => index % every === 0);
    return [tickvals, tickvals.map((position) => `${commits[position][0].slice(0, 7)}<br>${commits[position][1]}`)];
  };
  const [tickvals, ticktext] = ticks(-Infinity, Infinity);
  await Plotly.newPlot(chart, traces, {
    showlegend: false, hovermode: "closest", margin: { t: 28, r: 16, b: 48, l: 64 },
    paper_bgcolor: colour("page"), plot_bgcolor: colour("page"), font: { color: colour("muted"), family: "system-ui" },
    hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("line"), font: { color: colour("text") }, align: "left" },
    xaxis: { ...axis, showgrid: false, tickvals, ticktext },
    yaxis: { ...axis, title: { text: literal(unit ? `${row.metric} (${unit})` : row.metric) } },
    shapes: data.changes.slice(-100).map((change) => ({
      yref: "paper", y0: 0, y1: 1, x1: change.bad, layer: "below",
      ...(change.kind === "drift"
        ? { type: "rect", x0: change.good, fillcolor: tone(change), opacity: 0.08, line: { width: 0 } }
        : { type: "line", x0: change.bad, line: { color: tone(change), width: 1.5, dash: "dot" } }),
    })),
    annotations: data.changes.slice(-12).map((change) => ({
      x: change.kind === "drift" ? (change.good + change.bad) / 2 : change.bad, yref: "paper", y: 1, yanchor: "bottom",
      text: sizeOf(change) + (change.kind === "drift" ? " drift" : ""), showarrow: false, font: { color: tone(change) },
    })),
  }, { responsive: true, displayModeBar: false });

  chart.on("plotly_relayout", (moved) => {
    if ("xaxis.tickvals" in moved) return;
    const [values, text] = ticks(...chart.layout.xaxis.range);
    Plotly.relayout(chart, { "xaxis.tickvals": values, "xaxis.ticktext": text });
  });
  chart.on("plotly_click", ({ points }) => {
    if (site.repository) window.open(`${site.repository}/commit/${commits[points[0].x][0]}`, "_blank", "noopener");
  });
}
