// What changes the units on hand at one store: a delivery, a count and a write-off.

import { Basket } from "../shared/basket.js";
import { find, html, nameIn, number, some, tell } from "../shared/dom.js";
import { changes, leftShort, onTheBooks } from "../shared/remarks.js";
import { arrived } from "./transfers.js";

/** The store refuses a quantity far beyond what it has ever held, until someone confirms it. */
const confirming = {
  edited: (basket) => (find(".confirm", basket.section).hidden = true, basket.form.elements.confirmed.checked = false),
  refused: (failure, basket) => (find(".confirm", basket.section).hidden = failure.code !== "unusual_quantity"),
};

const mayBeNew = (level) => (level ? onTheBooks(level) : ["warn", "a new product"]);
const agedBy = (seconds, ages) => Object.fromEntries(Object.entries(ages).map(([product, age]) => [product, age + seconds]));

export const receive = new Basket(find("#receive"), {
  ...confirming,
  remark: mayBeNew,
  write({ reason, transfer, confirmed, minutes }, lines) {
    if (transfer.value.trim()) return { path: "arrivals", body: { transfer: transfer.value, received: lines } };
    const when = minutes.valueAsNumber > 0 && { age_s: minutes.valueAsNumber * 60 };
    return { path: "deliveries", body: { lines, reason: reason.value.trim(), confirmed: confirmed.checked, ...when } };
  },
  aged: (body, seconds) => body.age_s && { age_s: body.age_s + seconds },
  answered(answer, basket) {
    if (answer.transfer) tell(basket.section, ...arrived(answer));
    else {
      const toName = answer.new.slice(0, 5).map((product) => [" ", html("a", { href: `/products#${encodeURIComponent(product)}` }, `Name ${product}`)]);
      tell(basket.section, "good", `Received. ${changes(answer.levels, basket.names) || "A later count had seen it already"}.`, ...toName);
    }
    return true;
  },
});

export const count = new Basket(find("#count"), {
  ...confirming,
  least: 0,
  remark: mayBeNew,
  /** Each line has its own time, so what is sold meanwhile is neither lost nor taken off twice. */
  write({ minutes, confirmed }, lines, basket) {
    const age = (line) => Math.max(minutes.valueAsNumber * 60, (Date.now() - line.at) / 1000);
    const age_s = Object.fromEntries(basket.lines.map((line) => [line.product, age(line)]));
    return { path: "counts", body: { lines, age_s, confirmed: confirmed.checked } };
  },
  aged: (body, seconds) => ({ age_s: agedBy(seconds, body.age_s) }),
  answered({ levels, short, superseded }, basket) {
    tell(basket.section, short.length || superseded.length ? "warn" : "good",
      `Counted. ${changes(levels, basket.names) || "Nothing changed"}.`,
      superseded.length > 0 && ` A later count stands for ${some(superseded.map((product) => nameIn(basket.names, product)))}.`,
      leftShort(short));
    return true;
  },
});

export const writeOff = new Basket(find("#write-off"), {
  remark: (level) => (level?.damaged ? ["", `${onTheBooks(level)[1]}, and ${number(level.damaged)} set apart as damaged`] : onTheBooks(level)),
  write: ({ reason, damaged }, lines) => ({ path: "write-offs", body: { lines, reason: reason.value.trim(), damaged: damaged.checked } }),
  answered({ levels, short }, basket) {
    tell(basket.section, short.length ? "warn" : "good", `Written off. ${changes(levels, basket.names) || "The shelf is as it was"}.`, leftShort(short));
    return true;
  },
});
