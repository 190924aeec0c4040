// The table of stock by store, a page at a time.

import { get } from "../shared/api.js";
import { find, html, number, onChange, pill } from "../shared/dom.js";
import { pagedSearch } from "../shared/pager.js";
import { storeName } from "../shared/stores.js";

const section = find("#stock");

function cell(store, level) {
  const label = { "data-label": storeName(store) };
  if (store.state === "down") return html("td", { ...label, class: "number" }, "?");
  if (!level) return html("td", { class: "number none" }, "–");
  return html("td", { ...label, class: `number ${level.on_hand ? "" : "none"}`, title: `${number(level.on_hand)} on hand` },
    number(level.available), level.reserved > 0 && html("small", {}, `+${number(level.reserved)} reserved`));
}

function row({ product, name, untracked, levels }, stores) {
  const sum = Object.values(levels).reduce((units, level) => units + level.available, 0);
  return html("tr", {},
    html("th", { scope: "row" }, name || product, name && html("small", {}, product)),
    untracked ? html("td", { class: "hint", colspan: stores.length + 1 }, "Never runs out") : [
      html("td", { class: "number sum", "data-label": "All" }, number(sum), stores.some((store) => store.state === "down") && " + ?"),
      ...stores.map((store) => cell(store, levels[store.id])),
    ]);
}

pagedSearch(section, {
  size: 10,
  everyMs: 2000,
  ask: (query) => get("/stock", query),
  draw: onChange(({ stores, products }) => {
    const headings = stores.map((store) =>
      html("th", { class: "number" }, storeName(store), store.state !== "up" && pill(store.state)));
    find("thead", section).replaceChildren(html("tr", {}, html("th", {}, "Product"), html("th", { class: "number" }, "All"), headings));
    find("tbody", section).replaceChildren(...products.map((product) => row(product, stores)));
  }),
});
