// The list of schedules, and the dialog that edits one.

import { asFailure, get } from "../shared/api.js";
import { find, html, keyedList, moment, pill, tell } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { View } from "../shared/view.js";
import { Writer } from "../shared/writer.js";
import { ruleInWords, timeFields, whenIn } from "./when.js";
import { field, inPairs, valuesIn } from "./words.js";

const card = find("#schedules");
const dialog = find("#edit");
const drawRows = keyedList(find("ul", card));
const pages = [];
let next, edited;

const writer = new Writer(card, { after: () => schedules.refresh() });
const editor = new Writer(dialog, { answered: () => dialog.close(), gaveUp: () => dialog.close(), after: () => schedules.refresh() });
if (editor.isBusy) dialog.showModal();

function change(schedule, verb, turns) {
  writer.send({
    path: `/schedules/${schedule.id}/${verb}`,
    body: { revision: schedule.revision, turns },
    what: `${verb} the schedule of ${schedule.name}`,
    ask: verb === "remove" && `Remove the schedule of ${schedule.name}?`,
  });
}

function row(schedule) {
  const { when, skip } = schedule;
  const press = (verb) => (verb === "edit" ? edit(schedule) : change(schedule, verb, verb === "skip" ? skip + 1 : undefined));
  const details = schedule.tasks.map((task) => [task.on.map(nameOf).join(", "), inPairs(task.arguments)].filter(Boolean).join(" · "));
  return html("li", { "data-schedule": schedule.id },
    html("div", {}, html("strong", {}, schedule.name), " ", pill(schedule.failures && schedule.state !== "paused" ? "failing" : schedule.state),
      html("small", {}, [schedule.id, schedule.from_file ? "from its flow file" : schedule.author, ...details].filter(Boolean).join(" · ")),
      schedule.failures > 0 && html("small", { class: "bad" },
        schedule.failures > 1 ? `Its last ${schedule.failures} turns failed` : "Its last turn failed", schedule.failure && `: ${schedule.failure}`)),
    html("div", {}, when.cron ? ruleInWords(when.cron) : "Once", when.cron && when.timezone && html("span", { class: "hint" }, ` ${when.timezone}`),
      html("small", {}, schedule.next_run_at && `Next: ${moment(schedule.next_run_at)}, your time. `,
        schedule.runs.length > 0 && html("a", { href: `#runs/${schedule.runs[0]}` }, "Last run")),
      skip > 0 && html("small", {}, `Skips ${skip} ${skip > 1 ? "turns" : "turn"}. `,
        schedule.can.includes("skip") && html("button", { class: "undo", onclick: () => change(schedule, "skip", 0) }, "Undo"))),
    html("div", { class: "buttons" }, schedule.can.map((verb) =>
      html("button", { onclick: () => press(verb) }, verb[0].toUpperCase() + verb.slice(1)))));
}

export const schedules = new View(find("ul", card), {
  everyMs: 1000,
  ask: () => get("/schedules", { after: pages.at(-1) }),
  draw(found) {
    next = found.next;
    drawRows(found.schedules, row);
    find("[name=previous]", card).hidden = !pages.length;
    find("[name=next]", card).hidden = !next;
  },
});

async function edit(schedule) {
  if (editor.isBusy) return dialog.showModal();
  const { offers } = await get("/jobs").catch((error) => tell(card, "bad", asFailure(error).message) ?? {});
  if (!offers) return;
  const tasks = schedule.tasks.map((task) => {
    const params = offers.find((each) => each.kind === task.kind && each.name === task.name)?.params ?? [];
    const given = new Map(Object.entries(task.arguments));
    return html("div", { class: "fields task", role: "group", "aria-label": task.name },
      schedule.tasks.length > 1 && html("strong", {}, task.name), params.map((param) => field(param, given.get(param.name))));
  });
  find("h2", dialog).textContent = `Edit ${schedule.name}`;
  find(".body", dialog).replaceChildren(html("div", { class: "fields" }, timeFields(schedule.when.cron ? "cron" : "at", schedule.when)), ...tasks);
  edited = { schedule, tasks, when: JSON.stringify(whenIn(dialog)), values: JSON.stringify(tasks.map(valuesIn)) };
  tell(dialog);
  dialog.showModal();
}

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  const { schedule, tasks } = edited;
  const changed = (value, before) => (JSON.stringify(value) === before ? null : value);
  editor.send({
    path: `/schedules/${schedule.id}/edit`,
    body: { revision: schedule.revision, when: changed(whenIn(dialog), edited.when), arguments: changed(tasks.map(valuesIn), edited.values) },
    what: `edit the schedule of ${schedule.name}`,
  });
});
find("[name=close]", dialog).addEventListener("click", () => dialog.close());
find("[name=previous]", card).addEventListener("click", () => pages.pop() && schedules.restart());
find("[name=next]", card).addEventListener("click", () => next !== pages.at(-1) && pages.push(next) && schedules.restart());
