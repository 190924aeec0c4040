// The table of stock by store, a page at a time.

import { get, latest, poll } from "./api.js";
import { find, html, number, onChange, pill, storeName } from "./dom.js";

const PAGE_PRODUCTS = 10;
const TYPING_MS = 200;

const section = find("#stock");
const search = find("input", section);
const [previous, next] = section.querySelectorAll(".pager button");
let start = 0;
let typing;

function cell(store, level) {
  if (!level) return html("td", { class: "number none" }, store.state === "down" ? "?" : "–");
  return html("td", { class: `number ${level.available ? "" : "none"}`, title: `${number(level.on_hand)} on hand` },
    number(level.available), level.reserved > 0 && html("small", {}, `+${number(level.reserved)} reserved`));
}

function row({ product, name, levels }, stores) {
  const sum = Object.values(levels).reduce((units, level) => units + level.available, 0);
  return html("tr", {},
    html("th", { scope: "row" }, name || product, name && html("small", {}, product)),
    html("td", { class: "number sum" }, number(sum)),
    stores.map((store) => cell(store, levels[store.id])));
}

const draw = onChange(({ stores, products, total, complete }) => {
  const headings = stores.map((store) =>
    html("th", { class: "number" }, storeName(store), store.state !== "up" && pill(store.state)));
  find("thead", section).replaceChildren(html("tr", {}, html("th", {}, "Product"), html("th", { class: "number" }, "All"), headings));
  find("tbody", section).replaceChildren(...products.map((product) => row(product, stores)));
  const range = total ? `${number(start + 1)}–${number(start + products.length)} of ${number(total)}` : "No product found";
  find(".pager span", section).textContent = complete ? range : `${range} so far`;
  previous.disabled = start === 0;
  next.disabled = start + PAGE_PRODUCTS >= total;
});

const refresh = poll(latest(() => get("/stock", { search: search.value.trim(), start, size: PAGE_PRODUCTS }), draw), 2000);

function goTo(place) {
  start = Math.max(0, place);
  refresh();
}

previous.addEventListener("click", () => goTo(start - PAGE_PRODUCTS));
next.addEventListener("click", () => goTo(start + PAGE_PRODUCTS));
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => goTo(0), TYPING_MS);
});
