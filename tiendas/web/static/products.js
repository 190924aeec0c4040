// The catalogue. An address that ends in #CODE opens that product, to name it.

import { get } from "./shared/api.js";
import { find, html, keyedList, pill, some, tell } from "./shared/dom.js";
import { pagedSearch } from "./shared/pager.js";
import { Writer } from "./shared/writer.js";

const section = find("#catalogue");
const dialog = find("#product");
const form = find("form", dialog);
const adder = find("[name=add]");
const drawRows = keyedList(find("ul", section));
const BLANK = { product: "", name: "", barcodes: [], unit: "", max_quantity: 0, parent: "", untracked: false, discontinued: false };
let edited;
let toOpen = (find("[type=search]").value = decodeURIComponent(location.hash.slice(1)));

function row(item) {
  const it = { ...BLANK, ...item.listing };
  const details = [it.name && it.product, some(it.barcodes, 3), it.unit && `in ${it.unit}`, it.parent && `shares the stock of ${it.parent}`];
  return html("li", {},
    html("div", {}, html("strong", {}, it.name || it.product), !it.name && pill("no name"), it.untracked && pill("never runs out"), it.discontinued && pill("discontinued"),
      html("small", {}, details.filter(Boolean).join(" · "))),
    adder && html("button", { "aria-label": `Edit ${it.product}`, onclick: () => edit(item) }, "Edit"));
}

const view = pagedSearch(section, {
  size: 25,
  everyMs: 5000,
  ask: (query) => get("/products", query),
  draw({ products }) {
    drawRows(products, row);
    if (adder && toOpen && products[0]?.listing.product.toUpperCase() === toOpen.toUpperCase()) edit(products[0]);
    if (toOpen) history.replaceState(null, "", location.pathname);
    toOpen = "";
  },
});

const writer = new Writer(dialog, {
  answered({ listing }) {
    dialog.close();
    tell(section, "good", `${listing.name || listing.product} is saved for every store.`);
  },
  gaveUp: () => dialog.close(),
  after: () => view.refresh(),
});
if (writer.isBusy) dialog.showModal();

function edit({ listing, revision } = {}) {
  if (!writer.isBusy) {
    const it = { ...BLANK, ...listing };
    const { title, product, barcodes, unit, most, parent, untracked, discontinued } = form.elements;
    edited = { ...it, revision };
    find("h2", dialog).textContent = listing ? `Edit ${it.name || it.product}` : "New product";
    [title.value, product.value, barcodes.value, unit.value, most.value, parent.value] = [it.name, it.product, it.barcodes.join("\n"), it.unit, it.max_quantity || "", it.parent];
    [untracked.checked, discontinued.checked] = [it.untracked, it.discontinued];
    discontinued.parentElement.hidden = !listing;
    tell(dialog);
  }
  dialog.showModal();
}

/** Only what was changed is sent, so that another store's change to the rest stands. */
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { title, product, barcodes, unit, most, parent, untracked, discontinued } = form.elements;
  const now = { name: title.value.trim(), unit: unit.value.trim(), max_quantity: most.valueAsNumber || 0, parent: parent.value.trim(), untracked: untracked.checked, discontinued: discontinued.checked };
  const [id, codes] = [product.value.trim(), barcodes.value.split(/[\s,;]+/).filter(Boolean)];
  const body = {
    product: edited.product || id,
    revision: edited.revision,
    ...(edited.product && id !== edited.product && { rename: id }),
    ...Object.fromEntries(Object.entries(now).filter(([field, value]) => value !== edited[field])),
    barcodes: codes.filter((code) => !edited.barcodes.includes(code)),
    remove_barcodes: edited.barcodes.filter((code) => !codes.includes(code)),
  };
  writer.send({ path: "/products", body, what: `save ${now.name || id}` });
});
// A scan ends with Enter, which must not save a half-filled form.
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
form.elements.close.addEventListener("click", () => dialog.close());
adder?.addEventListener("click", () => edit());
