// The chain's stores, kept current for every page.

import { get } from "./api.js";
import { find } from "./dom.js";
import { View } from "./view.js";

const listeners = [];
export let stores = JSON.parse(find("#chain-stores").dataset.stores);

export const storeName = (store) => store.name || `Store ${store.id}`;
export const nameOf = (id) => storeName(stores.find((store) => store.id === id) ?? { id });
export const asChoices = (some) => some.map((store) => [store.id, storeName(store)]);

/** Calls `listener` now, and whenever one of them changes. */
export function onStores(listener) {
  listeners.push(listener);
  listener();
}

new View(find("#chain-stores"), {
  everyMs: 1000,
  ask: () => get("/stores"),
  draw(answer) {
    if (JSON.stringify(answer) === JSON.stringify(stores)) return;
    stores = answer;
    for (const listener of listeners) listener();
  },
});
