// What each tab of the counter page sends, and how it reads the answer.

import { Basket } from "./basket.js";
import { find, html, inWords, nameIn, number, some, tell } from "./dom.js";
import { OrderList } from "./order-list.js";

const onTheBooks = (level) =>
  level.unknown ? ["warn", "new to this store"] : ["", `${number(level.on_hand)} on the books`];

const changes = (levels, names) =>
  some(Object.entries(levels).map(([product, [before, after]]) => `${nameIn(names, product)}: ${number(before)} → ${number(after)}`));

/** A sale made while the shelves were being scanned must not be counted back in. */
const secondsOld = (minutes, lines) =>
  Math.max(minutes * 60, ...lines.map((line) => (Date.now() - line.scannedAt) / 1000));

function offerOverride(basket, offered) {
  find(".override").hidden = !offered;
  basket.form.elements.reason.required = offered;
  if (offered) find(".override input").scrollIntoView({ block: "nearest" });
  basket.label = offered ? "Sell anyway" : "Sell";
}

const sell = new Basket(find("#sell"), {
  path: "sales",
  fields: ({ reason }) => (reason.required ? { override: true, reason: reason.value } : {}),
  edited: (basket) => offerOverride(basket, false),
  remark: (level, units) =>
    level.unknown ? ["bad", "not known here"] : [level.available < units ? "bad" : "", `${number(level.available)} available`],
  answered({ status, available, ref }, basket) {
    if (status === "sold") {
      tell(basket.section, "good", html("strong", {}, "Sold."), " Receipt ", html("span", { class: "code" }, ref));
      return true;
    }
    const left = Object.entries(available).map(([product, units]) => `${units ? `only ${number(units)}` : "none"} of ${nameIn(basket.names, product)}`);
    tell(basket.section, "bad", html("strong", {}, "Not sold:"), ` there is ${some(left)}.`);
    offerOverride(basket, basket.store.grants.includes("override"));
    return false;
  },
});

const takeBack = new Basket(find("#return"), {
  path: "returns",
  mayBeEmpty: true,
  fields: ({ sale, damaged, from, channel }) =>
    ({ sale: sale.value, damaged: damaged.checked, sold_at: from.value ? from.valueAsNumber : null, channel: channel.value || null }),
  remark: onTheBooks,
  answered({ lines, credited }, basket) {
    tell(basket.section, "good", `Taken back: ${some(inWords(lines, basket.names))}.`, !credited && " The stock here will follow shortly.");
    return true;
  },
});

const receive = new Basket(find("#receive"), {
  path: "deliveries",
  fields: ({ reason }) => ({ reason: reason.value.trim() }),
  remark: onTheBooks,
  answered({ levels }, basket) {
    tell(basket.section, "good", `Received. ${changes(levels, basket.names)}.`);
    return true;
  },
});

const count = new Basket(find("#count"), {
  path: "counts",
  least: 0,
  fields: ({ minutes }, lines) => ({ age_s: secondsOld(minutes.valueAsNumber, lines) }),
  aged: (body, waitedS) => ({ age_s: body.age_s + Math.max(0, waitedS) }),
  remark: onTheBooks,
  answered({ levels, short, superseded }, basket) {
    tell(basket.section, short.length || superseded.length ? "warn" : "good",
      `Counted. ${changes(levels, basket.names) || "Nothing changed"}.`,
      superseded.length > 0 && ` A later count stands for ${some(superseded)}.`,
      short.length > 0 && ` These orders are now short: ${some(short, 20)}.`);
    return true;
  },
});

export const work = {
  sell,
  return: takeBack,
  receive,
  count,
  pick: new OrderList(find("#pick"), {
    list: "to_pick", path: "ready", label: "Ready",
    done: ({ order }) => `Order ${order} is ready.`,
  }),
  "hand-over": new OrderList(find("#hand-over"), {
    list: "open", path: "pickups", label: "Hand over", inPart: true,
    done: ({ order, status }) => `Order ${order} is handed over${status === "confirmed" ? "" : " in part. The rest waits"}.`,
  }),
  "put-back": new OrderList(find("#put-back"), {
    list: "to_put_back", path: "put-backs", label: "Back on the shelf",
    done: ({ order }) => `Order ${order} is back on the shelf.`,
  }),
};
