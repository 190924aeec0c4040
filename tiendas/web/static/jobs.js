// The jobs page. The address says what is open: #new, #runs, #runs/0-12 or #schedules.

import { get, latest, poll } from "./api.js";
import { deadline, find, html, onChange, pill } from "./dom.js";
import { loadStores, took } from "./job-words.js";
import { openForm } from "./job-form.js";
import { followRun } from "./run.js";
import { listSchedules } from "./schedules.js";

const tabs = [...document.querySelectorAll("#tabs a")];
let tab, run;

const listRuns = latest(() => get("/runs"), onChange(({ runs, silent }) => {
  find("#runs ul").replaceChildren(...runs.map((each) => html("li", {},
    html("a", { href: `#runs/${each.id}`, "aria-current": each.id === run && "true" },
      html("span", {}, html("strong", {}, each.name), html("small", {}, `${each.id} · ${each.author} · ${deadline(each.started_at)}`)),
      html("span", { class: "number" }, pill(each.status), html("small", {}, took(each)))))));
  find("#runs .hint").textContent = silent.length ? `No answer from store ${silent.join(", ")}.` : "";
}));

function turn() {
  [tab, run] = location.hash.slice(1).split("/");
  if (!tabs.some((each) => each.hash === `#${tab}`)) tab = tabs[0].hash.slice(1);
  for (const each of tabs) each.ariaCurrent = each.hash === `#${tab}` ? "page" : null;
  for (const view of document.querySelectorAll("[data-tab]")) view.hidden = view.dataset.tab !== tab;
  for (const link of document.querySelectorAll("#runs li a")) link.ariaCurrent = link.hash === location.hash ? "true" : null;
  find("[data-tab=runs]").classList.toggle("open", Boolean(run));
  if (tab === "new") openForm();
}

await loadStores();
turn();
const refresh = poll(async () => {
  if (tab === "runs") await Promise.all([listRuns(), followRun(run)]);
  if (tab === "schedules") await listSchedules();
}, 1000);
addEventListener("hashchange", () => {
  turn();
  refresh();
});
