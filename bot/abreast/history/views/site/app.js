// Navigation. The address holds the whole view, and each entry of the browser's history holds the place in it.
"use strict";

const [main, statusLine, themeButton] = ["view", "status", "theme"].map((id) => document.getElementById(id));
let latestRendering = 0;
let shownPage = null;

function pageOf(view) {
  if (view.benchmark) return [view.benchmark, benchmarkPage];
  if (view.commit) return [view.commit, commitPage];
  if (view.page === "target") return [view.target, targetPage];
  if (view.page === "compare") return ["Compare commits", comparePage];
  return ["", overviewPage];
}

function go(view, { replace = false, isTyping = false } = {}) {
  const place = currentPlace();
  if (address(view) === address(currentView())) return;
  if (replace) {
    history.replaceState({ isTyping }, "", address(view));
  } else {
    history.replaceState(place, "");
    history.pushState({ isTyping }, "", address(view));
  }
  show(pageOf(view)[0] === shownPage ? place : null);
}

/** How far the page is scrolled, and what has the focus. */
function currentPlace() {
  const { id } = document.activeElement;
  const href = document.activeElement.getAttribute("href");
  return { scroll: scrollY, id, href, nth: linksTo(href).indexOf(document.activeElement) };
}

function linksTo(href) {
  return [...document.links].filter((one) => one.getAttribute("href") === href);
}

async function show(place) {
  const turn = ++latestRendering;
  const view = currentView();
  const [name, page] = pageOf(view);
  setLoading(true);
  const parts = await Promise.resolve(view).then(page).catch(errorPage);
  if (turn !== latestRendering) return;
  const isFirst = shownPage === null;
  shownPage = name;
  document.title = [name, site.title].filter(Boolean).join(" · ");
  fill(parts.flat(Infinity).filter(Boolean));
  setLoading(false);
  const focused = place && (document.getElementById(place.id) ?? linksTo(place.href)[place.nth]);
  if (!isFirst) (focused || main.querySelector("h2")).focus({ preventScroll: true });
  scrollTo(0, place?.scroll ?? 0);
}

/** What is there already stays, since moving it would take its focus. */
function fill(parts) {
  for (const child of [...main.children]) {
    if (!parts.includes(child)) child.remove();
  }
  main.append(...parts.filter((part) => !part.isConnected));
}

function setLoading(isLoading) {
  statusLine.textContent = isLoading ? "Loading…" : "";
  main.ariaBusy = isLoading;
}

function errorPage(error) {
  return [heading("Something went wrong"), element("p", { className: "worse", role: "alert" }, error.message)];
}

function followLink(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(Object.fromEntries(new URLSearchParams(href.slice(1))));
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
  themeButton.onclick = () => {
    setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    savedTheme(document.documentElement.dataset.theme);
  };
  await loadSite();
  document.getElementById("title").textContent = site.title;
  if (site.newest !== null) {
    const scope = `${counted(site.byBenchmark.size, "benchmark")} over ${counted(site.measured, "commit")}, up to `;
    document.getElementById("summary").append(scope, commitLink(site.newest), ` of ${site.commits[site.newest][1]}`);
  }
  history.scrollRestoration = "manual";
  document.onclick = followLink;
  window.onpopstate = () => show(history.state);
  window.onpagehide = () => history.replaceState(currentPlace(), "");
  await show(history.state);
}

start().catch((error) => {
  fill(errorPage(error));
  setLoading(false);
});
