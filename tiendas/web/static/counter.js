// The counter page: which store, which tab, and where the keys go.

import { get, poll } from "./api.js";
import { work } from "./counter-work.js";
import { find, html, onChange, storeName } from "./dom.js";

const BANNERS = {
  cut: "is cut off from the network. Counter work goes on as usual; no web orders arrive until it is back.",
  down: "is not answering. Nothing can be recorded until it runs again.",
};

const chooser = find("#store");
const tabs = [...find("#tabs").children];
const nameOf = (tab) => tab.getAttribute("aria-controls");
const offeredTabs = () => tabs.filter((tab) => !tab.hidden);
let stores = [];
let current;

const chosen = () => stores.find((store) => String(store.id) === chooser.value);

function openTab(name) {
  const store = chosen();
  for (const tab of tabs) tab.hidden = !store?.grants.includes(tab.dataset.grant);
  const open = offeredTabs().find((tab) => nameOf(tab) === name) ?? offeredTabs()[0];
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === open);
    tab.tabIndex = tab === open ? 0 : -1;
    work[nameOf(tab)].section.hidden = tab !== open;
  }
  current = open && work[nameOf(open)];
  if (!current) return;
  history.replaceState(null, "", `#${nameOf(open)}`);
  current.open(store);
  current.scan.focus();
}

function showState() {
  const store = chosen();
  const state = store?.state ?? "";
  Object.assign(find("#state"), { className: `pill ${state}`, textContent: state });
  const words = store ? BANNERS[state] && `${storeName(store)} ${BANNERS[state]}` : "You have no grant at any store.";
  Object.assign(find("#banner"), { className: `notice ${state}`, textContent: words ?? "", hidden: !words });
}

const listStores = onChange(() => {
  const wanted = chooser.value || localStorage.getItem("store");
  chooser.replaceChildren(...stores.map((store) =>
    html("option", { value: store.id, selected: String(store.id) === wanted }, storeName(store))));
  openTab(location.hash.slice(1));
});

chooser.addEventListener("change", () => {
  localStorage.setItem("store", chooser.value);
  showState();
  openTab(location.hash.slice(1));
});

for (const tab of tabs) {
  tab.addEventListener("click", () => openTab(nameOf(tab)));
  tab.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const offered = offeredTabs();
    const next = offered.at((offered.indexOf(tab) + step) % offered.length);
    openTab(nameOf(next));
    next.focus();
  });
}

document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  // By the character, since Option and a digit types # or @ on some keyboards.
  const tab = event.altKey && !command && event.code.startsWith("Digit") && offeredTabs()[event.key - 1];
  if (command && event.key === "Enter") {
    event.preventDefault();
    current?.finish();
  } else if (tab) {
    event.preventDefault();
    openTab(nameOf(tab));
  } else if (!command && /^\S$/u.test(event.key) && !event.target.matches("input")) {
    current?.scan.focus(); // a scanner types wherever the focus happens to be
  }
});

addEventListener("hashchange", () => openTab(location.hash.slice(1)));

poll(async () => {
  const atWork = (store) => tabs.some((tab) => store.grants.includes(tab.dataset.grant));
  stores = (await get("/stores")).filter(atWork);
  listStores(stores.map(({ id, name, grants }) => [id, name, grants]));
  showState();
}, 1000);
poll(() => current?.refresh?.(), 3000);
