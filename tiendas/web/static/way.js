// An order's way: the stores that it came through, and what became of it.

import { get, latest } from "./api.js";
import { find, html, inWords, moment, pill, tell } from "./dom.js";

export function traceOrders(nameOf) {
  const section = find("#way");
  const story = find(".story", section);
  const form = find("form", section);

  const passed = (store, why) => html("li", {}, html("strong", {}, nameOf(store)), html("small", {}, why));
  const steps = (event, names) => [
    ...event.visited.filter((store) => store !== event.store).map((store) => passed(store, "was asked, and passed it on")),
    ...event.skipped.map((store) => passed(store, "was skipped: silent, or closed to the web")),
    html("li", { class: event.what },
      html("strong", {}, nameOf(event.store)), pill(event.what.replaceAll("_", " ")),
      inWords(event.lines, names).map((line) => html("div", {}, line)),
      html("small", {}, [moment(event.at), event.author, event.reason].filter(Boolean).join(" · "))),
  ];

  const trace = latest(() => get("/way", { order: form.elements.order.value }), ({ events, names, silent }) => {
    story.replaceChildren(...events.flatMap((event) => steps(event, names)));
    const words = [
      !events.length && "No ledger that was read has this order. One that no store filled leaves no entry.",
      silent.length && `Could not ask ${silent.map(nameOf).join(", ")}.`,
    ].filter(Boolean);
    if (words.length) tell(section, "warn", words.join(" "));
    else tell(section);
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    story.replaceChildren();
    tell(section, "", "Reading the ledgers…");
    trace().catch((failure) => tell(section, "bad", failure.message));
  });
}
