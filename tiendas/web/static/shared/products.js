// Finding a product at the store where one works: by its code, or by words of its name.

import { asFailure, get } from "./api.js";
import { afterTyping, find, html, number, settle, some } from "./dom.js";
import { nameOf } from "./stores.js";
import { View } from "./view.js";

/** The product that a code names, null if there is none, or undefined if nobody could be asked. */
export async function lookUp(store, code) {
  try {
    return (await get(`/stores/${store.id}/stock`, { product: code }))[0] ?? null;
  } catch (error) {
    return asFailure(error).status === 422 ? null : undefined;
  }
}

/** The matches under a scan field, each with the stores that have it. */
export class Suggestions {
  constructor(section, field, { store, chosen }) {
    const list = (this.list = find(".suggestions", section));
    this.words = "";
    this.view = new View(list, {
      ask: () => (this.words.length > 1 ? get(`/stores/${store().id}/search`, { words: this.words }) : null),
      draw: (found) => {
        list.replaceChildren(...(found?.products ?? []).map((product) => html("li", {},
          html("button", { type: "button", onclick: () => (settle(), chosen(product)) }, ...describe(product, store().id, found.total === 1)))));
        if (found?.total > found?.products.length) list.append(html("li", { class: "hint" }, `${number(found.total - found.products.length)} more: type another word.`));
      },
    });
    afterTyping(field, () => field.value.trim() && this.show(field.value.trim()));
    field.addEventListener("input", () => field.value.trim() || this.show(""));
  }

  show(words) {
    this.words = words;
    return this.view.restart();
  }

  hasMatchesFor(words) {
    return this.words === words && this.list.childElementCount > 0;
  }
}

/** Every other store is named only where that is the question. */
function describe({ product, name, untracked, levels }, here, isAlone) {
  const elsewhere = Object.entries(levels)
    .filter(([store, level]) => Number(store) !== here && level.available)
    .sort(([, one], [, other]) => other.available - one.available)
    .map(([store, level]) => `${nameOf(Number(store))}: ${number(level.available)}`);
  return [
    html("span", { class: "what" }, name || product, html("small", {}, [name && product, some(elsewhere, isAlone || !levels[here]?.available ? 12 : 2)].filter(Boolean).join(" · "))),
    html("span", { class: "number" }, untracked ? "" : `${number(levels[here]?.available ?? 0)} here`),
  ];
}
