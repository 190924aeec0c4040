// Goods between stores: sending them, booking them in, and calling them back.

import { get } from "../shared/api.js";
import { Basket } from "../shared/basket.js";
import { Cards, card, chosenIn, row } from "../shared/cards.js";
import { code, find, html, number, offer, tell, unitsIn } from "../shared/dom.js";
import { available } from "../shared/remarks.js";
import { stepper } from "../shared/scanner.js";
import { asChoices, nameOf, stores } from "../shared/stores.js";

export function arrived({ transfer, in_transit, lost }) {
  const [coming, gone] = [unitsIn(in_transit), unitsIn(lost)];
  return [gone ? "warn" : "good", `Transfer ${transfer} is booked in.`, coming > 0 && ` ${number(coming)} more are on their way.`, gone > 0 && ` ${number(gone)} are written off as lost.`];
}

export const send = new Basket(find("#send"), {
  remark: available,
  edited: (basket) => offer(basket.form.elements.to, asChoices(stores.filter((store) => store.id !== basket.store.id))),
  write: ({ to }, lines) => ({ path: "transfers", body: { to: Number(to.value), lines } }),
  answered({ transfer, target }, basket) {
    tell(basket.section, "good", `Sent to ${nameOf(target)}. Write this on the slip: `, code(transfer));
    return true;
  },
});

function incoming(it, names, cards) {
  const [good, damaged] = [new Map(), new Map()];
  const rows = Object.entries(it.in_transit).map(([product, most]) => {
    // What is damaged is not also good.
    const lessGood = (units) => good.get(product).set(Math.min(good.get(product).units(), most - units));
    good.set(product, stepper(cards.scanner, { name: product, value: most, most }));
    damaged.set(product, stepper(cards.scanner, { name: `${product}, damaged`, value: 0, most, changed: lessGood }));
    return row(product, names, [`${number(most)} on the way`], html("span", { class: "pair" }, "Good", good.get(product), "Damaged", damaged.get(product)));
  });
  return card({ title: `From ${nameOf(it.source)}`, about: code(it.transfer), state: "coming", rows },
    html("label", { class: "check" }, html("input", { type: "checkbox", name: "last" }), "Nothing more is coming: the rest is lost"),
    cards.button("Book in", ({ last }) => {
      const body = { transfer: it.transfer, received: chosenIn(good), damaged: chosenIn(damaged), close: last.checked, shown: it.in_transit };
      if (!unitsIn(body.received) && !unitsIn(body.damaged) && !body.close) return "Choose at least one unit.";
      return { path: "arrivals", body, what: `book in transfer ${it.transfer}` };
    }));
}

function outgoing(it, names, cards) {
  const rows = Object.entries(it.in_transit).map(([product, units]) => row(product, names, [], html("strong", {}, `× ${number(units)}`)));
  const write = () => ({
    path: "call-backs",
    body: { transfer: it.transfer, shown: it.in_transit },
    what: `call back transfer ${it.transfer}`,
    ask: `Are the goods of ${it.transfer} here, and not on their way to ${nameOf(it.target)}?`,
  });
  return card({ title: `To ${nameOf(it.target)}`, about: code(it.transfer), state: it.status === "in_transit" ? "sent" : it.status.replaceAll("_", " "), rows },
    it.status === "in_transit" && cards.button("Call back", write, {}));
}

export const transfers = new Cards(find("#transfers"), {
  one: "a transfer's number",
  empty: "Nothing is on its way to this store, or from it.",
  notFound: (wanted) => `${wanted} is not on this list. If its goods are here, scan them under Receive and give this number there.`,
  async ask(store, transfer) {
    const page = await get(`/stores/${store.id}/transfers`, { transfer });
    return { items: page.transfers, ...page };
  },
  card: (it, names, cards) => (it.target === cards.store.id ? incoming : outgoing)(it, names, cards),
  answered(answer, { body }) {
    if (body.received) return arrived(answer);
    return answer.status === "called_back"
      ? ["warn", `${nameOf(answer.target)} has yet to agree. The goods of ${answer.transfer} are back on the books once it does.`]
      : ["good", `Transfer ${answer.transfer} is called back.`];
  },
});
