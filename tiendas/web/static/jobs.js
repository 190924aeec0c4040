// The jobs page. The address says what is open: #new, #runs, #runs/0-12 or #schedules.

import { openForm } from "./jobs/form.js";
import { followRun } from "./jobs/run.js";
import { schedules } from "./jobs/schedules.js";
import { took } from "./jobs/words.js";
import { get } from "./shared/api.js";
import { afterLoading, deadline, find, html, keyedList, pill } from "./shared/dom.js";
import { View } from "./shared/view.js";

const tabs = [...document.querySelectorAll("#tabs a")];
const drawRuns = keyedList(find("#runs ul"));

function markOpenRun() {
  for (const link of document.querySelectorAll("#runs li a")) link.ariaCurrent = link.hash === location.hash ? "true" : null;
}

const row = (run) => html("li", {},
  html("a", { href: `#runs/${run.id}` },
    html("span", {}, html("strong", {}, run.name), html("small", {}, `${run.id} · ${run.author} · ${deadline(run.started_at)}`),
      run.status === "queued" && html("small", {}, run.message)),
    html("span", { class: "number" }, pill(run.status), html("small", {}, took(run)))));

const runs = new View(find("#runs ul"), {
  everyMs: 1000,
  ask: () => get("/runs"),
  draw(found) {
    drawRuns(found.runs, row);
    markOpenRun();
  },
});

function turn() {
  const [wanted, run] = location.hash.slice(1).split("/");
  const tab = (tabs.find((each) => each.hash === `#${wanted}`) ?? tabs[0]).hash.slice(1);
  for (const each of tabs) each.ariaCurrent = each.hash === `#${tab}` ? "page" : null;
  for (const view of document.querySelectorAll("[data-tab]")) view.hidden = view.dataset.tab !== tab;
  find("[data-tab=runs]").classList.toggle("open", Boolean(run));
  markOpenRun();
  followRun(run);
  if (tab === "new") openForm();
  else ({ runs, schedules })[tab].refresh();
}

afterLoading(turn);
addEventListener("hashchange", turn);
