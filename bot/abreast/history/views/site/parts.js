// What both views are made of. Names and messages only ever become text nodes.
"use strict";

const received = new Map();
const scripts = new Map();

/** Each file under data/ is one call of this. */
function receive(name, content) {
  received.set(name, content);
}

function loadScript(src) {
  if (!scripts.has(src)) {
    scripts.set(src, new Promise((onload, reject) => {
      const onerror = () => {
        scripts.delete(src);
        reject(new Error(`${src.split("?")[0]} did not load. Reload the page.`));
      };
      document.head.append(element("script", { src, onload, onerror }));
    }));
  }
  return scripts.get(src);
}

async function loadData(name, version) {
  await loadScript(`data/${name}.js?${version}`);
  return received.get(name);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function muted(...children) {
  return element("span", { className: "muted" }, ...children);
}

function address(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`.replaceAll("%2F", "/");
}

/** A table that shows `first` rows, and more on request. A column is [heading, class, row → content]. */
function table(id, columns, rows, first) {
  const body = element("tbody");
  const more = element("button", { type: "button", onclick: () => extend(200) });
  function extend(count) {
    for (const row of rows.slice(body.rows.length, body.rows.length + count)) {
      body.append(element("tr", {}, columns.map(([, className, cell]) => element("td", { className }, cell(row)))));
    }
    more.textContent = `Show more (${(rows.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === rows.length;
  }
  extend(first);
  const headings = element("tr", {}, columns.map(([heading, className]) => element("th", { className }, heading)));
  const whole = element("table", { id }, element("thead", {}, headings), body);
  return [element("div", { className: "table" }, whole), more];
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The unit to show a figure in, and what to divide by. Only bytes are rescaled. */
function shownUnit(value, unit) {
  if (unit !== "B" && unit !== "bytes") return [unit === "count" ? "" : unit, 1];
  const power = Math.max(0, Math.min(3, Math.floor(Math.log2(Math.abs(value) || 1) / 10)));
  return [["B", "KiB", "MiB", "GiB"][power], 1024 ** power];
}

function quantity(value, unit) {
  const [name, scale] = shownUnit(value, unit);
  const shown = value / scale;
  const digits = Math.abs(shown) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
  return `${shown.toLocaleString("en", digits)} ${name}`.trim();
}

function sizeOf(change) {
  const arrow = change.after > change.before ? "↑" : "↓";
  return change.size === null ? `${arrow} from 0` : `${Math.abs(change.size * 100).toFixed(1)}%${arrow}`;
}

function verdictOf(change) {
  const word = change.kind === "drift" ? "drift" : change.worse ? "regressed" : "improved";
  return [element("span", { className: change.worse ? "worse" : "better" }, sizeOf(change)), " ", muted(word)];
}

function webLink(site, path, text) {
  const code = element("code", {}, text);
  return site.repository ? element("a", { href: `${site.repository}/${path}` }, code) : code;
}

function commitLink(site, [id]) {
  return webLink(site, `commit/${id}`, id.slice(0, 7));
}

/** One commit where the runs were neighbours; else all the commits between them. */
function whereOf(site, commits, change) {
  const [[good], [bad, , subject]] = [commits[change.good], commits[change.bad]];
  if (change.bad - change.good === 1) return [commitLink(site, [bad]), " ", muted(subject)];
  const range = webLink(site, `compare/${good}...${bad}`, `${good.slice(0, 7)}…${bad.slice(0, 7)}`);
  return [range, " ", muted(counted(change.bad - change.good, "commit"))];
}

function sparkline(letters) {
  const namespace = "http://www.w3.org/2000/svg";
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS(namespace, tag));
  const attributes = { class: "spark", viewBox: "0 0 59 35", preserveAspectRatio: "none", "aria-hidden": "true" };
  for (const [name, value] of Object.entries(attributes)) svg.setAttribute(name, value);
  const points = [...letters].map((letter, index) => `${60 - letters.length + index},${35 - parseInt(letter, 36)}`);
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}
