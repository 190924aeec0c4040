// What changes the units on hand at one store: a delivery, a count and a write-off.

import { Basket } from "../shared/basket.js";
import { find, html, nameIn, number, some, tell } from "../shared/dom.js";
import { changes, leftShort, onTheBooks } from "../shared/remarks.js";
import { arrived } from "./transfers.js";

const MANY_UNITS = 10_000;
const MANY_TIMES = 100; // what the books have of the product

const mayBeNew = (level) => (level ? onTheBooks(level) : ["warn", "a new product"]);

/** The store would book these lines, but they are more likely slips. Gives what to ask, if anything. */
function doubtsAbout({ lines }) {
  const huge = lines.filter(({ units, level }) => units >= Math.max(MANY_UNITS, MANY_TIMES * (level?.on_hand ?? 0)));
  const searches = lines.filter((line) => line.level === null && line.isSearch);
  return [
    huge.length > 0 && `Are there really ${some(huge.map(({ units, level, product }) => `${number(units)} of ${level?.name || product}`))}?`,
    searches.length > 0 && `No product has the code ${some(searches.map((line) => line.product))}, though the search found others like it. Add it as a new product?`,
  ].filter(Boolean).join("\n");
}

const agedBy = (seconds, ages) => Object.fromEntries(Object.entries(ages).map(([product, age]) => [product, age + seconds]));

export const receive = new Basket(find("#receive"), {
  remark: mayBeNew,
  write({ reason, transfer, minutes }, lines, basket) {
    if (transfer.value.trim()) return { path: "arrivals", body: { transfer: transfer.value, received: lines } };
    const when = minutes.valueAsNumber > 0 && { age_s: minutes.valueAsNumber * 60 };
    return { path: "deliveries", body: { lines, reason: reason.value.trim(), ...when }, ask: doubtsAbout(basket) };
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
  least: 0,
  remark: mayBeNew,
  /** Each line has its own time, so what is sold meanwhile is neither lost nor taken off twice. */
  write({ minutes }, lines, basket) {
    const age = (line) => Math.max(minutes.valueAsNumber * 60, (Date.now() - line.at) / 1000);
    const age_s = Object.fromEntries(basket.lines.map((line) => [line.product, age(line)]));
    return { path: "counts", body: { lines, age_s }, ask: doubtsAbout(basket) };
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
