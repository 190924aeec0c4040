// The chain page: the ring, and the list of stores beside it.

import { get, latest, poll, post } from "./api.js";
import { find, html, number, onChange, pill, storeName, tell } from "./dom.js";
import { drawRing, passedOn } from "./ring.js";
import { offerStores } from "./sales.js";
import "./stock.js";
import { traceOrders } from "./way.js";

const card = find("#stores-card");
const rows = new Map();
let stores = [];

const byId = (id) => stores.find((store) => store.id === id);

async function flip(id) {
  const store = byId(id);
  const cutting = store.state === "up";
  if (cutting && !confirm(`Cut ${storeName(store)} off? Its stock is not for sale online until you restore it.`)) return;
  tell(card);
  await post(`/stores/${id}/${cutting ? "cut" : "restore"}`).catch((failure) => tell(card, "bad", failure.message));
  refresh();
}

const listStores = onChange((listed) => {
  rows.clear();
  for (const store of listed) {
    const figures = ["", "wide", "wide"].map((kind) => html("td", { class: `number ${kind}` }));
    rows.set(store.id, html("tr", { "data-store": store.id },
      html("th", { scope: "row" }, html("span", { class: "id" }, String(store.id)), storeName(store), html("small")),
      html("td"), figures, html("td", {}, html("button", { onclick: () => flip(store.id) }))));
  }
  find("tbody", card).replaceChildren(...rows.values());
  offerStores(listed);
});

function fill(row, store) {
  const [name, state, ...figures] = row.children;
  find("small", name).textContent = store.remarks.join("; ");
  state.replaceChildren(pill(store.state));
  [store.orders_per_s, passedOn(store), store.reservations].forEach((figure, place) => {
    figures[place].textContent = store.state === "down" ? "–" : number(Math.ceil(figure));
  });
  const verb = store.state === "cut" ? "Restore" : "Cut";
  Object.assign(find("button", row), {
    textContent: verb,
    ariaLabel: `${verb} ${storeName(store)}`,
    hidden: !store.grants.includes("admin"),
    disabled: store.state === "down",
  });
}

const refresh = poll(latest(() => get("/ring"), (answer) => {
  stores = answer;
  drawRing(stores);
  listStores(stores.map(({ id, name }) => ({ id, name })));
  for (const store of stores) fill(rows.get(store.id), store);
}), 1000);

traceOrders((id) => storeName(byId(id) ?? { id }));
