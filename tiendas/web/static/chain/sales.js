// Draws units sold over time, as stacked bars.

import { get } from "../shared/api.js";
import { compact, find, html, number, offer, onChange, svg } from "../shared/dom.js";
import { asChoices, onStores, stores } from "../shared/stores.js";
import { View } from "../shared/view.js";

const MARGIN = { left: 42, right: 4, top: 8, bottom: 24 };
const TICK_FORMATS = {
  "5m": { hour: "numeric", minute: "2-digit", second: "2-digit" },
  days: { weekday: "short", day: "numeric" },
};

const section = find("#sales");
const chart = find("svg", section);
const chooser = find("select", section);
const spans = [...section.querySelectorAll(".segments button")];
let span = "today";

/** What the chain's clocks showed, to be formatted as UTC, wherever this browser is. */
const wallTime = (at) => new Date(`${at.slice(0, 19)}Z`);

/** The smallest round figure that is at least `most` and halves to a whole number. */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= most && top % 2 === 0);
}

const draw = onChange(({ steps, complete, missing, timezone, width, height }) => {
  const top = ceiling(Math.max(...steps.map((step) => step.web + step.counter)));
  const slot = (width - MARGIN.left - MARGIN.right) / steps.length;
  const floor = height - MARGIN.bottom;
  const tall = (units) => (units / top) * (floor - MARGIN.top);
  const grid = [0, top / 2, top].flatMap((units) => [
    svg("line", { x1: MARGIN.left, x2: width, y1: floor - tall(units), y2: floor - tall(units) }),
    svg("text", { x: MARGIN.left - 8, y: floor - tall(units) + 4, "text-anchor": "end" }, compact(units)),
  ]);
  const format = new Intl.DateTimeFormat(undefined, { timeZone: "UTC", ...(TICK_FORMATS[span] ?? { timeStyle: "short" }) });
  const moment = new Intl.DateTimeFormat(undefined, { timeZone: "UTC", dateStyle: "medium", timeStyle: "short" }).format;
  const every = Math.ceil((span === "days" ? 50 : 110) / slot);
  const bars = steps.map(({ at, web, counter }, place) => {
    const x = MARGIN.left + place * slot;
    const bar = (kind, units, below) =>
      units > 0 && svg("rect", { class: kind, x, width: slot * 0.78, y: floor - tall(units + below), height: tall(units), rx: 1 });
    const labelled = place % every === 0 && x < width - 36;
    return svg("g", {},
      svg("title", {}, `${moment(wallTime(at))}: ${number(web)} web, ${number(counter)} counter`),
      bar("web", web, 0), bar("counter", counter, web),
      labelled && svg("text", { x, y: height - 7 }, format.format(wallTime(at))));
  });
  chart.replaceChildren(...grid, ...bars);
  const totals = ["web", "counter"].map((kind) =>
    html("li", { class: kind }, html("strong", {}, number(steps.reduce((sum, step) => sum + step[kind], 0)), !complete && " + ?"), ` ${kind}`));
  const since = `since ${moment(wallTime(steps[0].at))}, ${timezone}`;
  find(".legend", section).replaceChildren(...totals, html("li", {}, since), complete || missing ? "" : html("li", {}, "Still reading the stores' records."));
});

const view = new View(find(".chart", section), {
  everyMs: 2000,
  ask: () => get("/sales", { span, store: chooser.value }),
  draw: (sales) => draw({ ...sales, width: chart.clientWidth, height: chart.clientHeight }),
});
view.refresh();

onStores(() => offer(chooser, asChoices(stores)));
chooser.addEventListener("change", () => view.restart());
for (const button of spans) {
  button.addEventListener("click", () => {
    span = button.value;
    for (const each of spans) each.setAttribute("aria-pressed", each === button);
    view.restart();
  });
}
