// A list of products with a search field, a page at a time.

import { afterTyping, find, number } from "./dom.js";
import { View } from "./view.js";

/** `ask({search, start, size})` gives `products`, and their `total`. */
export function pagedSearch(section, { size, everyMs, ask, draw }) {
  const search = find("[type=search]", section);
  const [previous, next] = section.querySelectorAll(".pager button");
  let start = 0;
  const view = new View(find(".scroll", section), {
    everyMs,
    ask: () => ask({ search: search.value.trim(), start, size }),
    draw(page) {
      const { products, total } = page;
      const range = `${number(start + 1)}–${number(start + products.length)} of ${number(total)}`;
      find(".pager span", section).textContent = total ? range : "No product found";
      previous.disabled = start === 0;
      next.disabled = start + size >= total;
      draw(page);
    },
  });
  function goTo(place) {
    start = Math.max(0, place);
    view.restart();
  }
  previous.addEventListener("click", () => goTo(start - size));
  next.addEventListener("click", () => goTo(start + size));
  afterTyping(search, () => goTo(0));
  view.refresh();
  return view;
}
