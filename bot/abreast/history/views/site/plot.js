// A chart over commits, drawn as SVG. The address holds its range.
"use strict";

const MARGIN = { top: 26, right: 12, bottom: 40, left: 56 };
const LAST_COMMITS = [30, 100, 1000];
const LEAST_DRAG = 12;

/** The first and the last commit that the charts show. */
function visibleRange() {
  const view = currentView();
  const newest = site.commits.length - 1;
  if (Number(view.last) > 0) return [Math.max(0, newest - Math.ceil(view.last) + 1), newest];
  return [findCommit(view.start) ?? 0, findCommit(view.end) ?? newest].sort((one, other) => one - other);
}

function withRange(range) {
  return { ...currentView(), last: null, start: null, end: null, ...range };
}

function zoom(from, to) {
  const [start, end] = [from, to].map((position) => Math.max(0, Math.min(site.commits.length - 1, Math.round(position))));
  if (start < end) go(withRange({ start: idOf(start), end: idOf(end) }));
}

function rangeControls() {
  const { last, start, end } = currentView();
  const isZoomed = last || start || end;
  const tabOf = (count) => tab(withRange({ last: count }), `Last ${counted(count, "commit")}`, Number(last) === count);
  const reset = tab(withRange({}), isZoomed ? "Reset" : "All commits", !isZoomed);
  return element("nav", { ariaLabel: "Range" }, LAST_COMMITS.map(tabOf), reset);
}

/**
 * A line is {name, positions, values, unit}, and may have a `level`, `noise`, `gaps` and `changes`.
 * The first line gives the axis its unit, and the points that can be read.
 */
function plot(id, title, lines) {
  const [from, to] = visibleRange();
  const isShown = (position) => from <= position && position <= to;
  const inRange = ({ positions }) => [...positions.keys()].filter((point) => isShown(positions[point]));
  const chart = { id, title, from, to, lines: lines.map((line) => ({ ...line, points: inRange(line) })) };
  const help = "Arrow keys read the points. Plus and minus zoom, and 0 resets.";
  const area = element("div", { id, className: "plot", tabIndex: 0, role: "application", ariaLabel: `${title}. ${help}` });
  const hint = chart.lines[0].points.length
    ? `Point or tap to read, and drag to zoom. ${help}`
    : "There is no figure in this range.";
  const readout = element("p", { className: "readout", ariaLive: "polite" }, muted(hint));
  new ResizeObserver(() => {
    if (!area.clientWidth) return;
    const scales = scalesOf(chart, area.clientWidth, area.clientHeight);
    area.replaceChildren(drawing(chart, scales));
    listen(chart, scales, area, readout);
  }).observe(area);
  const key = (line, index) => element("span", { className: `key line-${index}` }, `${index ? "◇" : "●"} ${line.name}`);
  const caption = element("figcaption", {}, element("strong", {}, title), lines.length > 1 && lines.map(key));
  return element("figure", {}, caption, area, readout);
}

/** The vertical axis fits the points in the range. */
function scalesOf({ from, to, lines }, width, height) {
  const values = lines.flatMap((line) => line.points.map((point) => line.values[point]));
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((one, other) => pick(one, other), values[0] ?? 0));
  const room = Math.max(most - least, Math.abs(most) * 0.02) * 0.1 || 1;
  const [low, high] = [least - room, most + room];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const step = (right - left) / (to - from + 1);
  return {
    width, height, left, right, top, bottom, low, high,
    x: (position) => left + (position - from + 0.5) * step,
    y: (value) => bottom - (value - low) / (high - low) * (bottom - top),
    position: (x) => from + (x - left) / step - 0.5,
  };
}

function drawing(chart, scales) {
  const { width, height, left, right, top, bottom } = scales;
  const frame = { x: left, y: top, width: right - left, height: bottom - top };
  const inside = shape("svg", { ...frame, viewBox: Object.values(frame).join(" ") },
    ...gapMarks(chart, scales), ...chart.lines.map((line, index) => lineMarks(line, index, scales)));
  return shape("svg", { width, height, "aria-hidden": "true" },
    ...valueAxis(chart, scales), ...commitAxis(chart, scales), inside, ...changeMarks(chart, scales),
    shape("rect", { class: "selection", y: top, height: bottom - top }), shape("circle", { class: "cursor" }));
}

function valueAxis({ lines }, { low, high, left, right, y }) {
  const [unit, scale] = shownUnit(high, lines[0].unit);
  const rough = (high - low) / scale / 6;
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const marks = [shape("text", { x: 0, y: 12 }, unit)];
  const format = { maximumSignificantDigits: 5, notation: high / scale < 1e5 ? "standard" : "compact" };
  for (let tick = Math.ceil(low / scale / step); tick * step * scale <= high; tick++) {
    const at = y(tick * step * scale);
    const label = (tick * step).toLocaleString("en", format);
    marks.push(shape("line", { class: "grid", x1: left, x2: right, y1: at, y2: at }),
      shape("text", { class: "tick", x: left - 6, y: at + 4, "text-anchor": "end" }, label));
  }
  return marks;
}

function commitAxis({ from, to }, { left, right, bottom, x, position }) {
  const count = Math.max(2, Math.floor((right - left) / 130));
  const places = [...Array(count).keys()].map((index) => left + (right - left) * (index + 0.5) / count);
  return distinct(places.map((place) => Math.max(from, Math.min(to, Math.round(position(place)))))).flatMap((commit) =>
    [idOf(commit, 7), site.commits[commit][1]].map((text, row) =>
      shape("text", { x: x(commit), y: bottom + 16 + 15 * row, "text-anchor": "middle" }, text)));
}

function gapMarks({ from, to, lines }, { top, bottom, x }) {
  return (lines[0].gaps ?? []).flatMap((gap) => {
    const [start, end] = [Math.max(gap.since, from), Math.min(gap.until ?? Infinity, to + 1)].map((at) => x(at - 0.5));
    if (start >= end) return [];
    const word = gap.kind === "failed" ? "Failed" : GAP_WORDS[gap.kind];
    const [width, transform] = [end - start, `translate(${(start + end) / 2 + 4} ${bottom - 6}) rotate(-90)`];
    return [
      shape("rect", { class: `gap ${gap.kind}`, x: start, y: top, width: Math.max(2, width), height: bottom - top }),
      shape("text", { transform }, width > 12 ? word : ""),
    ];
  });
}

function lineMarks(line, index, { x, y }) {
  const size = line.points.length > 400 ? 1.5 : 3;
  const dots = line.points.map((point) => {
    const start = `M${x(line.positions[point]).toFixed(1)} ${y(line.values[point]).toFixed(1)}`;
    return index ? `${start}m0 ${-size}l${size} ${size} ${-size} ${size} ${-size} ${-size}z` : `${start}h0`;
  });
  const group = shape("g", { class: `line-${index}` });
  for (const corners of levelPieces(line)) {
    const edge = (share) => corners.map(([position, value]) => `${x(position)},${y(value * (1 + share))}`);
    const band = [...edge(2 * line.noise), ...edge(-2 * line.noise).reverse()];
    group.append(shape("polygon", { class: "band", points: band.join(" ") }));
    group.append(shape("polyline", { class: "level", points: edge(0).join(" ") }));
  }
  group.append(shape("path", { class: "dots", d: dots.join(""), "stroke-width": index ? 1 : 2 * size }));
  return group;
}

/** The level's line, broken at each gap. */
function levelPieces({ level, positions, gaps }) {
  if (!level) return [];
  const valueAt = (point) => {
    const next = level.findIndex(([corner]) => corner >= point);
    const [[start, before], [end, after]] = [level[Math.max(0, next - 1)], level[next]];
    return start === end ? after : before + (after - before) * (point - start) / (end - start);
  };
  const resumes = gaps.map((gap) => positions.findIndex((position) => position >= gap.since));
  const starts = distinct([0, ...resumes.filter((point) => point > 0)]).sort((one, other) => one - other);
  return starts.map((start, index) => {
    const end = (starts[index + 1] ?? positions.length) - 1;
    const between = level.map(([point]) => point).filter((point) => start < point && point < end);
    return [start, ...between, end].map((point) => [positions[point], valueAt(point)]);
  });
}

function changeMarks({ from, to, lines }, { top, bottom, left, right, x }) {
  let labelled = Infinity;
  return (lines[0].changes ?? []).filter((change) => from <= change.bad && change.bad <= to).flatMap((change) => {
    const [at, tone] = [x(change.bad), change.worse ? "worse" : "better"];
    const marks = [shape("line", { class: `change ${tone}`, x1: at, x2: at, y1: top, y2: bottom })];
    const middle = Math.max(left + 40, Math.min(right - 40, at));
    if (labelled - middle > 100) {
      marks.push(shape("text", { class: tone, x: middle, y: top - 8, "text-anchor": "middle" }, `${sizeOf(change)} ${tone}`));
      labelled = middle;
    }
    return marks;
  });
}

function listen({ from, to, lines }, scales, area, readout) {
  const [line] = lines;
  const [cursor, selection] = [".cursor", ".selection"].map((name) => area.querySelector(name));
  const xOf = (event) => event.clientX - area.getBoundingClientRect().left;
  let index = null;
  let dragStart = null;

  function read(wanted) {
    if (!line.points.length) return;
    index = Math.max(0, Math.min(line.points.length - 1, wanted));
    const position = line.positions[line.points[index]];
    const place = { cx: scales.x(position), cy: scales.y(line.values[line.points[index]]), r: 6 };
    for (const [name, value] of Object.entries(place)) cursor.setAttribute(name, value);
    const figures = lines.map((one) => one.values[one.positions.indexOf(position)]);
    const [, date, subject] = site.commits[position];
    const text = figures.map((value) => (value === undefined ? "not run" : quantity(value, line.unit))).join(" against ");
    readout.replaceChildren(element("strong", {}, text), " at ", commitLink(position), " ", muted(`${date} ${subject}`));
  }

  function readNear(event) {
    const distances = line.points.map((point) => Math.abs(line.positions[point] - scales.position(xOf(event))));
    read(distances.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0));
  }

  function select(start, end) {
    selection.setAttribute("x", Math.min(start, end));
    selection.setAttribute("width", Math.abs(end - start));
  }

  function zoomBy(factor) {
    const middle = index === null ? to : line.positions[line.points[index]];
    zoom(middle - Math.max(1, (middle - from) * factor), middle + Math.max(1, (to - middle) * factor));
  }

  // A finger only reads, so that a swipe scrolls the page.
  area.onpointerdown = (event) => {
    readNear(event);
    if (event.pointerType !== "mouse" || event.button) return;
    dragStart = xOf(event);
    area.setPointerCapture(event.pointerId);
  };
  area.onpointermove = (event) => (dragStart === null ? readNear(event) : select(dragStart, xOf(event)));
  area.onpointerup = (event) => {
    const ends = [dragStart ?? xOf(event), xOf(event)].sort((one, other) => one - other);
    dragStart = null;
    select(0, 0);
    if (ends[1] - ends[0] >= LEAST_DRAG) zoom(...ends.map(scales.position));
  };
  area.ondblclick = () => go(withRange({}));
  area.onkeydown = (event) => {
    const last = line.points.length - 1;
    const action = {
      ArrowLeft: () => read((index ?? last + 1) - 1),
      ArrowRight: () => read((index ?? -1) + 1),
      Home: () => read(0),
      End: () => read(last),
      "+": () => zoomBy(0.5),
      "=": () => zoomBy(0.5),
      "-": () => zoomBy(2),
      0: () => go(withRange({})),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
}
