// Web orders: picking them, handing them over or shipping them, and putting back what nobody came for.

import { get } from "../shared/api.js";
import { Cards, card, chosenIn, row } from "../shared/cards.js";
import { code, deadline, entryIn, find, html, inWords, number, some } from "../shared/dom.js";
import { stepper } from "../shared/scanner.js";

const STATES = { held: "not paid", reserved: "paid", unknown: "on hold", partial: "expired" };

function orders(id, list, job) {
  return new Cards(find(id), {
    one: "an order",
    notFound: (wanted) => `${wanted} is not on this list.`,
    async ask(store, order) {
      const page = await get(`/stores/${store.id}/orders`, { list, order });
      return { items: page.orders, names: page.names, more: page.next !== null };
    },
    answered: (_, write) => ["good", write.done],
    ...job,
  });
}

const shortOf = (order, product) => entryIn(order.short, product) > 0 && `${number(order.short[product])} short`;

const listed = (order, names) =>
  Object.entries(order.remaining).map(([product, units]) => row(product, names, [shortOf(order, product)], html("strong", {}, `× ${number(units)}`)));

function orderCard(order, rows, ...rest) {
  const about = [order.ship ? "To be shipped" : code(order.code), order.expires_at && !order.ship && ` · until ${deadline(order.expires_at)}`];
  const state = order.ready && order.status === "reserved" ? "ready" : STATES[order.status] ?? order.status;
  const link = /^https?:\/\//.test(order.link ?? "") && html("a", { href: order.link, target: "_blank", rel: "noopener noreferrer" }, "Open in the web shop");
  return card({ title: order.order, about, state, rows },
    order.repack && html("p", { class: "notice warn" }, "It was changed after it was picked: check it again."),
    (order.note || link) && html("p", { class: "note" }, order.note, order.note && link && " · ", link), ...rest);
}

const write = (order, path, what, done, more) =>
  ({ path, body: { order: order.order, channel: order.channel, ...more }, what, done: `Order ${order.order} ${done}.` });

export const pick = orders("#pick", "to_pick", {
  empty: "Nothing to pick.",
  card: (order, names, cards) => order.ship ? toShip(order, names, cards) : orderCard(order, listed(order, names),
    cards.button("Ready", () => write(order, "ready", `mark order ${order.order} as ready`, "is ready", { shown: order.remaining }))),
});

export const putBack = orders("#put-back", "to_put_back", {
  empty: "Nothing to put back.",
  card: (order, names, cards) => orderCard(order, listed(order, names),
    cards.button("Back on the shelf", () => write(order, "put-backs", `put back order ${order.order}`, "is back on the shelf"))),
});

function toShip(order, names, cards) {
  return orderCard(order, listed(order, names),
    html("label", {}, "Tracking number", html("input", { name: "tracking", maxlength: 200, placeholder: "Optional", autocomplete: "off" })),
    cards.button("Ship", ({ tracking }) => write(order, "shipments", `ship order ${order.order}`, "is shipped", { shown: order.remaining, tracking: tracking.value.trim() })));
}

function toCollect(order, names, cards) {
  const steppers = new Map();
  const rows = Object.entries(order.remaining).map(([product, waiting]) => {
    const most = waiting - entryIn(order.short, product);
    steppers.set(product, stepper(cards.scanner, { name: product, value: most, most }));
    return row(product, names, [`${number(waiting)} waiting`, shortOf(order, product)], steppers.get(product));
  });
  return orderCard(order, rows, cards.button("Hand over", () => {
    const only = chosenIn(steppers);
    if (!Object.keys(only).length) return "Choose at least one unit.";
    const isWhole = Object.entries(order.remaining).every(([product, units]) => entryIn(only, product) === units);
    return write(order, "pickups", `hand over ${some(inWords(only, names), 3)} of order ${order.order}`,
      isWhole ? "is handed over" : "is handed over in part. The rest waits", { only, shown: order.remaining });
  }));
}

export const handOver = orders("#hand-over", "open", {
  empty: "No order is waiting.",
  card(order, names, cards) {
    if (order.status === "reserved") return (order.ship ? toShip : toCollect)(order, names, cards);
    const why = order.status === "held" ? "Not paid yet." : "It may have been collected already: ask a manager.";
    return orderCard(order, listed(order, names), html("p", { class: "hint" }, why));
  },
});
