// The reports page: sales, and what to reorder.

import { get, withQuery } from "./shared/api.js";
import { find, html, number, offer, table } from "./shared/dom.js";
import { asChoices, onStores, stores } from "./shared/stores.js";
import { View } from "./shared/view.js";

const HEADINGS = {
  day: "Day", store: "Store", counter: "Counter", web: "Web", returned: "Returned", per_day: "Sold a day", days_of_cover: "Days left",
  on_hand: "On hand", available: "Available", on_the_way: "On the way", move: "Move", move_from: "From", buy: "Buy",
};
const TOTALS = { counter: "sold at the counter", web: "sold on the web", returned: "returned", move: "to move", buy: "to buy" };

const form = find("#report");
const { store, period, since, until, by_day } = form.elements;
const kinds = [...form.querySelectorAll(".segments button")];
let kind = location.hash === "#reorder" ? "reorder" : "sales";
let today; // the chain's, which need not be this browser's

const daysAgo = (days) => new Date(Date.parse(today) - days * 86_400_000).toISOString().slice(0, 10);
const PERIODS = {
  today: () => [today, today],
  yesterday: () => [daysAgo(1), daysAgo(1)],
  week: () => [daysAgo(6), today],
  month: () => [`${today.slice(0, 8)}01`, today],
  other: () => [since.value, until.value],
};

function query() {
  if (kind === "reorder") return { store: store.value };
  const [first, last] = period.value === "today" || !today ? ["today", "today"] : PERIODS[period.value]();
  return { store: store.value, since: first, until: last, by_day: by_day.checked };
}

function drawTable({ headings, rows, names }) {
  const columns = headings.filter((heading) => heading in HEADINGS);
  return table(["Product", ...columns.map((heading) => HEADINGS[heading])], rows.map((values) => {
    const row = Object.fromEntries(headings.map((heading, place) => [heading, values[place]]));
    row.store = names[row.store];
    return [[row.name || row.product, row.name && html("small", {}, row.product)], ...columns.map((heading) => row[heading])];
  }));
}

const view = new View(find(".figures"), {
  ask: () => get(`/reports/${kind}`, query()),
  draw(report) {
    const { rows, total_rows, totals, missing } = report;
    today = since.max = report.today;
    [since.value, until.value] = PERIODS[period.value]();
    find(".totals").replaceChildren(...Object.entries(totals).map(([name, units]) =>
      html("li", {}, html("strong", {}, number(units), missing && " + ?"), TOTALS[name])));
    find(".figures .scroll").replaceChildren(...(rows.length ? [drawTable(report)] : []));
    const nothing = kind === "sales" ? "Nothing was sold in this period." : "Nothing needs reordering.";
    find(".more").textContent = total_rows > rows.length ? `These are the first ${number(rows.length)} of ${number(total_rows)} rows. A download has them all.` : rows.length || missing ? "" : nothing;
  },
});

function show() {
  history.replaceState(null, "", `#${kind}`);
  for (const button of kinds) button.setAttribute("aria-pressed", button.value === kind);
  find("#period").hidden = kind !== "sales";
  find("#method").hidden = kind === "sales";
  for (const link of form.querySelectorAll("[data-file]")) link.href = withQuery(`/api/reports/${kind}`, { ...query(), file: link.dataset.file });
  view.restart();
}

for (const button of kinds) {
  button.addEventListener("click", () => {
    kind = button.value;
    show();
  });
}
form.addEventListener("change", ({ target }) => {
  if (target === since || target === until) period.value = "other";
  if (period.value !== "other" || form.reportValidity()) show();
});
form.addEventListener("submit", (event) => event.preventDefault());
onStores(() => offer(store, asChoices(stores)));
show();
