// What the pages are made of. Names and messages only ever become text nodes.
"use strict";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function muted(...children) {
  return element("span", { className: "muted" }, ...children);
}

function remark(...children) {
  return element("p", { className: "muted" }, ...children);
}

function toned(isWorse, ...children) {
  return element("span", { className: isWorse ? "worse" : "better" }, ...children);
}

function heading(text, count) {
  return element("h2", { tabIndex: -1 }, text, count !== undefined && [" ", muted(count.toLocaleString("en"))]);
}

function link(view, ...children) {
  return element("a", { href: address(view) }, ...children);
}

function tab(view, text, isCurrent) {
  return Object.assign(link(view, text), { ariaCurrent: isCurrent ? "true" : null });
}

function address(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`.replaceAll("%2F", "/");
}

function currentView() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** A list that sets one key of the address. An option is [value, text]. */
function choice(key, label, options, current = currentView()[key] ?? "") {
  const known = options.some(([value]) => value === current) ? options : [...options, [current, `${current} (unknown)`]];
  const onchange = ({ target }) => go({ ...currentView(), [key]: target.value });
  const entries = known.map(([value, text]) => new Option(text, value, false, value === current));
  return element("select", { id: `choose-${key}`, ariaLabel: label, onchange }, entries);
}

function choiceAmong(key, label, all, names, current) {
  return choice(key, label, [["", all], ...distinct(names).sort().map((name) => [name, name])], current);
}

function rivalChoice(names, current) {
  return element("p", {}, choiceAmong("against", "Compare with", "Compare with…", names, current));
}

/** The first items of a list, and a button for more. The address holds how many are shown. */
function shortened(id, items, first) {
  const key = `${id}-shown`;
  const shown = items.slice(0, Number(currentView()[key]) || first);
  const onclick = () => go({ ...currentView(), [key]: shown.length + Math.max(50, 4 * first) }, { replace: true });
  const left = items.length - shown.length;
  const text = `Show more (${left.toLocaleString("en")} left)`;
  return [shown, left > 0 && element("button", { id: `more-${id}`, className: "more", type: "button", onclick }, text)];
}

/** A column is [heading, class, row → content]. On a phone each row becomes a card, with a label on each cell. */
function table(id, columns, rows, first) {
  const [shown, more] = shortened(id, rows, first);
  const cells = (row) => columns.map(([label, className, content]) => {
    const cell = element("td", { className }, content(row));
    cell.dataset.label = label;
    return cell;
  });
  const headings = columns.map(([label, className]) => element("th", { className }, label));
  const body = element("tbody", {}, shown.map((row) => element("tr", {}, cells(row))));
  return [element("table", { id }, element("thead", {}, element("tr", {}, headings)), body), more];
}

function commitLink(position) {
  return link({ commit: idOf(position) }, element("code", {}, idOf(position, 7)));
}

function webLink(path, text) {
  return site.repository && element("a", { href: `${site.repository}/${path}` }, text);
}

/** It names the machine where the benchmark has run on several. */
function seriesLink(row) {
  const hasSeveral = site.byBenchmark.get(row.benchmark).some((other) => other.hardware !== row.hardware);
  const view = { benchmark: row.benchmark, metric: row.metric, hardware: hasSeveral && machineName(row) };
  return [link(view, row.benchmark), hasSeveral && [" ", muted(machineName(row))]];
}

function machineName(row) {
  return row.hardware || "Unknown hardware";
}

function latestOf(row) {
  const gap = openGap(row);
  if (gap) return gap.kind === "failed" ? toned(true, GAP_WORDS.failed) : muted(GAP_WORDS[gap.kind]);
  const age = site.newest - row.last;
  return [quantity(row.latest, row.unit), age > 0 && [" ", muted(`${counted(age, "commit")} ago`)]];
}

function command(text) {
  const code = element("code", {}, text);
  const onclick = async () => {
    getSelection().selectAllChildren(code);
    // A page on plain HTTP has no clipboard, and a browser may refuse it. The selection then remains to be copied.
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = isCopied ? "Copied" : "Selected";
  };
  const button = element("button", { type: "button", onclick }, "Copy");
  return element("div", { className: "command" }, code, button);
}

function sparkline(letters) {
  const points = [...letters].map((letter, index) => `${60 - letters.length + index},${35 - parseInt(letter, 36)}`);
  const attributes = { class: "spark", viewBox: "0 0 59 35", preserveAspectRatio: "none", "aria-hidden": "true" };
  return shape("svg", attributes, shape("polyline", { points: points.join(" ") }));
}
