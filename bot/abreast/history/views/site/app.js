// The address holds the whole view, so every view can be linked, and Back works.
"use strict";

const main = document.getElementById("view");
const filters = document.getElementById("filters");
const themeButton = document.getElementById("theme");
let latestRender = 0;

async function render(site) {
  const turn = ++latestRender;
  const view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  filters.hidden = Boolean(view.benchmark);
  for (const field of filters.elements) field.value = view[field.name] ?? "";
  document.title = [view.benchmark, site.title].filter(Boolean).join(" · ");
  const [page, finish] = view.benchmark ? await benchmarkOf(site, view) : [overviewOf(site, view)];
  if (turn !== latestRender) return;
  const chart = document.getElementById("chart");
  if (chart) Plotly.purge(chart);
  main.replaceChildren(...page);
  await finish?.();
}

function fail(error) {
  main.replaceChildren(element("p", { className: "worse", role: "alert" }, error.message));
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  themeButton.textContent = theme === "dark" ? "Light" : "Dark";
}

/** Browsers may deny storage, above all to a page on disk. The theme then lasts until the page is closed. */
function savedTheme(theme) {
  try {
    if (theme) localStorage.setItem("abreast-theme", theme);
    return localStorage.getItem("abreast-theme");
  } catch {
    return null;
  }
}

async function start() {
  setTheme(savedTheme() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
  const site = await loadData("overview", Date.now());
  const show = () => render(site).catch(fail);

  document.getElementById("title").textContent = site.title;
  if (site.newest !== null) {
    const newest = site.commits[site.newest];
    const benchmarks = counted(new Set(site.series.map((row) => row.benchmark)).size, "benchmark");
    const scope = `${benchmarks} over ${counted(site.measured, "commit")}, up to `;
    document.getElementById("summary").append(scope, commitLink(site, newest), ` of ${newest[1]}`);
  }
  for (const key of ["target", "metric"]) {
    const names = new Set([...site.series, ...site.failures].map((row) => row[key]).filter(Boolean));
    filters.elements[key].append(...[...names].sort().map((name) => new Option(name, name)));
  }

  filters.onsubmit = (event) => event.preventDefault();
  filters.oninput = () => location.replace(address(Object.fromEntries(new FormData(filters))));
  themeButton.onclick = () => {
    setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    savedTheme(document.documentElement.dataset.theme);
    show();
  };
  window.onhashchange = show;
  await show();
}

start().catch(fail);
