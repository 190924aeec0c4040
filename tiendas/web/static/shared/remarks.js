// What a basket says about a line, and about what it has booked.

import { nameIn, number, some } from "./dom.js";

export const UNKNOWN = ["bad", "no such product"];

const amount = (units, level) => `${number(units)}${level.unit && ` ${level.unit}`}`;

export const onTheBooks = (level) => (level ? ["", `${amount(level.on_hand, level)} on the books`] : UNKNOWN);

export function available(level, units) {
  if (!level) return UNKNOWN;
  if (level.untracked) return ["", "always available"];
  const isShort = level.available < units;
  const aside = isShort && level.reserved ? `, ${number(level.reserved)} set aside for web orders` : "";
  return [isShort ? "bad" : "", `${amount(level.available, level)} available${aside}`];
}

export const changes = (levels, names) =>
  some(Object.entries(levels).map(([product, [before, after]]) => `${nameIn(names, product)}: ${number(before)} → ${number(after)}`));

export const leftShort = (orders) => orders.length > 0 && ` These web orders are now short: ${some(orders, 20)}.`;
