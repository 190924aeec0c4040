// A page for work at one store: which store, which tab, and where the keys go.

import { afterLoading, find, offer, onChange } from "./dom.js";
import { asChoices, onStores, storeName, stores } from "./stores.js";
import { raise } from "./view.js";

const STATES = {
  up: ["open"],
  cut: ["offline", "warn", "is cut off from the other stores. Work here goes on as usual; no web orders arrive until it is back."],
  down: ["not answering", "bad", "is not answering. Nothing can be booked until it runs again."],
};

/** `work` has a Basket or Cards for each tab. Returns a way to get the chosen store. */
export function workplace(work) {
  const chooser = find("#store");
  const tabs = [...find("#tabs").children];
  const nameOf = (tab) => tab.getAttribute("aria-controls");
  const offeredTabs = () => tabs.filter((tab) => !tab.hidden);
  const allows = (store, tab) => tab.dataset.grants.split(" ").every((grant) => store?.grants.includes(grant));
  const chosen = () => stores.find((store) => String(store.id) === chooser.value);
  let current;

  function openTab(name = location.hash.slice(1)) {
    const store = chosen();
    for (const tab of tabs) tab.hidden = !allows(store, tab);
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
    current.scanner.field.focus();
  }

  function showState() {
    const store = chosen();
    if (!store) return raise(chooser, "bad", "You may not work at any store: ask an administrator.");
    const [word, tone, words] = STATES[store.state];
    Object.assign(find("#state"), { className: `pill ${store.state}`, textContent: word });
    find("#uncopied").hidden = store.copied !== false || store.state !== "up";
    raise(chooser, tone, words && `${storeName(store)} ${words}`);
  }

  const listStores = onChange((own) => {
    offer(chooser, asChoices(own), chooser.value || localStorage.getItem("store"));
    openTab();
  });
  afterLoading(() => onStores(() => {
    listStores(stores.filter((store) => tabs.some((tab) => allows(store, tab))).map(({ id, name, grants }) => ({ id, name, grants })));
    showState();
  }));

  chooser.addEventListener("change", () => {
    localStorage.setItem("store", chooser.value);
    showState();
    openTab();
  });
  addEventListener("hashchange", () => openTab());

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
      if (!event.repeat) current?.finish();
    } else if (tab) {
      event.preventDefault();
      openTab(nameOf(tab));
    } else if (!command && /^\S$/u.test(event.key) && !event.target.matches("input:not([type=checkbox], [type=radio])")) {
      current?.scanner.field.focus(); // a scanner types wherever the focus happens to be
    }
  });
  return chosen;
}
