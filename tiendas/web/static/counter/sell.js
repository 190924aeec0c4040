// Selling a basket.

import { Basket } from "../shared/basket.js";
import { code, find, html, nameIn, number, some, tell } from "../shared/dom.js";
import { available, leftShort } from "../shared/remarks.js";

const isOverLimit = ({ level, units }) => units > level?.max_quantity;

function offerOverride(basket, offered) {
  find(".override").hidden = !offered;
  basket.form.elements.reason.required = offered;
  if (offered) find(".override input").scrollIntoView({ block: "nearest" });
  basket.label = offered ? "Sell anyway" : "Sell";
}

export const sell = new Basket(find("#sell"), {
  write: ({ reason }, lines) => ({ path: "sales", body: { lines, ...(reason.required && { override: true, reason: reason.value }) } }),
  edited: (basket) => offerOverride(basket, false),
  remark: (level, units) => (isOverLimit({ level, units }) ? ["bad", `at most ${number(level.max_quantity)} in one sale`] : available(level, units)),
  /** The store's own words for this name a setting, and no product's name. */
  refused({ status }, basket) {
    const over = basket.lines.filter(isOverLimit).map(({ level }) => `${number(level.max_quantity)} of ${level.name || level.product}`);
    if (status === 422 && over.length) tell(basket.section, "bad", html("strong", {}, "Not sold:"), ` one sale takes at most ${some(over)}.`);
  },
  answered({ status, available: left, ref, short, unknown }, basket) {
    if (status === "sold") {
      tell(basket.section, short.length ? "warn" : "good", html("strong", {}, "Sold."), " Receipt ", code(ref), short.length > 0 && ".", leftShort(short));
      return true;
    }
    if (unknown.length) {
      tell(basket.section, "bad", html("strong", {}, "Not sold:"), ` there is no product ${some(unknown)}. Take it off, and search by name.`);
      return false;
    }
    const few = Object.entries(left).map(([product, units]) => `${units ? `only ${number(units)}` : "none"} of ${nameIn(basket.names, product)}`);
    offerOverride(basket, basket.store.grants.includes("override"));
    tell(basket.section, "bad", html("strong", {}, "Not sold:"), ` there is ${some(few)}.`);
    return false;
  },
});
