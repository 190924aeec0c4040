// After a store has lost records: the products that are off the web until they are counted.

import { get } from "./api.js";
import { find, html, keyedList, number, some, tell } from "./dom.js";
import { onStores, storeName } from "./stores.js";
import { View } from "./view.js";
import { Writer } from "./writer.js";

/** `watched()` gives the stores that the page is about. Returns a way to look again. */
export function showUncounted(watched) {
  const section = find("#uncounted");
  const drawStores = keyedList(find("ul", section));
  const awaiting = () => watched().filter((store) => store.awaits_count);

  const vouch = (store) => writer.send({
    path: `/stores/${store.id}/vouchings`,
    what: `vouch for the stock of ${storeName(store)}`,
    ask: `Are the books of ${storeName(store)} right for every product that has not been counted? The web will sell what they say.`,
  });

  const row = ({ store, products, total }) => html("li", {},
    html("div", {}, html("strong", {}, `${storeName(store)}: ${total ? number(total) : "all"} to count`), html("small", {}, some(products, products.length), total > products.length && " …")),
    store.grants.includes("stockroom") && html("button", { onclick: () => vouch(store) }, "The rest is right"));

  const view = new View(find("ul", section), {
    everyMs: 5000,
    ask: () => Promise.all(awaiting().map(async (store) => ({ store, ...(await get(`/stores/${store.id}/uncounted`)) }))),
    draw: (found) => drawStores(found, row),
  });
  const writer = new Writer(section, { answered: () => tell(section, "good", "Those products are back on the web."), after: () => look() });

  function look() {
    section.hidden = !awaiting().length && !find(".outcome .notice", section);
    return view.refresh();
  }
  onStores(look);
  return look;
}
