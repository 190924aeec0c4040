// Returns: find the receipt, choose what comes back, and say in what state.

import { get } from "../shared/api.js";
import { Basket } from "../shared/basket.js";
import { Cards, card, chosenIn, row } from "../shared/cards.js";
import { code, deadline, entryIn, find, html, inWords, nameIn, number, some, tell } from "../shared/dom.js";
import { lookUp } from "../shared/products.js";
import { onTheBooks } from "../shared/remarks.js";
import { stepper } from "../shared/scanner.js";
import { nameOf } from "../shared/stores.js";

const told = (lines, names, damaged) => `Taken back${damaged ? " as damaged" : ""}: ${some(inWords(lines, names))}.`;

const recent = (sale, names, cards) =>
  html("button", { type: "button", class: "recent", onclick: () => cards.search(sale.sale) },
    html("span", { class: "what" }, `${deadline(sale.at)} · `, code(sale.sale), html("small", {}, some(inWords(sale.sold, names), 3))));

function receipt(sale, names, cards) {
  const steppers = new Map();
  const rows = Object.entries(sale.sold).map(([product, sold]) => {
    const most = entryIn(sale.returnable, product);
    if (most) steppers.set(product, stepper(cards.scanner, { name: product, value: 0, most }));
    return row(product, names, [`${number(sold)} sold`, most < sold && `${number(sold - most)} back already`], steppers.get(product));
  });
  const about = [deadline(sale.at), nameOf(sale.store), sale.channel && `web shop ${sale.channel}`].filter(Boolean).join(" · ");
  const head = { title: sale.sale, about, rows };
  if (!steppers.size) return card(head, html("p", { class: "hint" }, "All of it has come back already."));
  const form = card(head,
    html("div", { class: "choice" },
      html("label", { class: "check" }, html("input", { type: "checkbox", name: "damaged" }), "Damaged: not for sale again"),
      html("button", { type: "button", onclick: () => steppers.forEach((each) => each.set(Infinity)) }, "All of it")),
    cards.button("Take back", ({ damaged }) => {
      const lines = chosenIn(steppers);
      if (!Object.keys(lines).length) return "Scan or choose what comes back.";
      const which = { sale: sale.sale, channel: sale.channel, sold_at: sale.store };
      const body = { ...which, lines, damaged: damaged.checked, shown: sale.returnable };
      return { path: "returns", body, what: `take back ${some(inWords(lines, names), 3)}`, done: told(lines, names, damaged.checked) };
    }));
  return Object.assign(form, { receipt: { steppers, names } });
}

export const takeBack = new Cards(find("#return"), {
  one: "a receipt",
  empty: "Nothing has been sold here lately.",
  notFound: (wanted) => `Nothing was sold under ${wanted}. Check the receipt, or the web order's number.`,
  async ask(store, sale) {
    const page = await (sale ? get(`/stores/${store.id}/receipts`, { sale }) : get(`/stores/${store.id}/sales`));
    return { items: page.sales, ...page };
  },
  card: (sale, names, cards, wanted) => (wanted ? receipt : recent)(sale, names, cards),
  isKnown: (text, cards) => lookUp(cards.store, text),
  /** With a receipt open, a product's code counts one more unit of it. */
  async scanned(text, cards) {
    const open = cards.found?.receipt;
    const product = open && (await lookUp(cards.store, text));
    const key = product?.key ?? text.toUpperCase();
    const units = open?.steppers.get(key);
    if (!units && !product) return false;
    const before = units?.units();
    units?.set(before + 1);
    if (units?.units() > before) tell(cards.section);
    else tell(cards.section, "warn", `No ${units ? "more " : ""}${product?.name || nameIn(open.names, key)} can come back on this receipt.`);
    return true;
  },
  answered: ({ credited }, { done }) => ["good", done, !credited && " The stock here will follow shortly."],
});

export const takeBackUnreceipted = new Basket(find("#no-receipt"), {
  write: ({ reason, damaged }, lines) => ({ path: "unreceipted-returns", body: { lines, reason: reason.value, damaged: damaged.checked } }),
  remark: onTheBooks,
  answered({ lines }, basket, { body }) {
    tell(basket.section, "good", told(lines, basket.names, body.damaged));
    return true;
  },
});
