// The list of stores, with the ring beside it.

import { get } from "../shared/api.js";
import { find, html, keyedList, number, pill, tell } from "../shared/dom.js";
import { storeName } from "../shared/stores.js";
import { View } from "../shared/view.js";
import { Writer } from "../shared/writer.js";
import { drawRing } from "./ring.js";

const card = find("#stores-card");
const drawRows = keyedList(find("tbody", card));

const writer = new Writer(card, {
  answered: ({ changed }, { done }) => changed === false && tell(card, "warn", `${done} already.`),
  after: () => view.refresh(),
});

function flip(store) {
  const name = storeName(store);
  writer.send(store.state === "up"
    ? { path: `/stores/${store.id}/cut`, what: `cut ${name} off`, done: `${name} was cut off`, ask: `Cut ${name} off? Its stock is not for sale online until you restore it.` }
    : { path: `/stores/${store.id}/restore`, what: `restore ${name}`, done: `${name} was restored` });
}

function row(store) {
  const verb = store.state === "cut" ? "Restore" : "Cut";
  return html("tr", { "data-store": store.id },
    html("th", { scope: "row" }, html("span", { class: "id" }, String(store.id)), html("div", {}, storeName(store), html("small"))),
    html("td", {}, pill(store.state)),
    ["wide", "wide", "number wide", "number wide"].map((kind) => html("td", { class: kind })),
    html("td", {}, store.grants.includes("admin") &&
      html("button", { "aria-label": `${verb} ${storeName(store)}`, disabled: store.state === "down", onclick: () => flip(store) }, verb)));
}

function fill(store) {
  const [name, , ...figures] = find(`[data-store="${store.id}"]`, card).children;
  find("small", name).textContent = store.remarks.join("; ");
  [store.web === "open" ? "open" : "closed", store.copied ? "yes" : "no", number(Math.ceil(store.orders_per_s)), number(store.reservations)].forEach((figure, place) => {
    figures[place].textContent = store.state === "down" ? "?" : figure;
  });
}

const view = new View(find(".scroll", card), {
  everyMs: 1000,
  ask: () => get("/ring"),
  draw(stores) {
    drawRing(stores);
    drawRows(stores, row, ({ id, name, state, grants }) => JSON.stringify([id, name, state, grants]));
    stores.forEach(fill);
  },
});
view.refresh();
