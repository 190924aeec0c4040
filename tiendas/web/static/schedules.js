// The list of schedules, and the dialog that edits one.

import { get, latest, post } from "./api.js";
import { find, html, moment, onChange, pill, tell } from "./dom.js";
import { field, inPairs, nameOf, timeFields, valuesIn, whenIn } from "./job-words.js";

const card = find("#schedules");
const dialog = find("#edit");
const pages = [];
let next, edited;

async function change(schedule, verb) {
  if (verb === "remove" && !confirm(`Remove the schedule of ${schedule.name}?`)) return;
  tell(card);
  try {
    if (verb === "edit") return await edit(schedule);
    await post(`/schedules/${schedule.id}/${verb}`, verb === "skip" ? { turns: schedule.skip + 1 } : {});
    await listSchedules();
  } catch (failure) {
    tell(card, "bad", failure.message);
  }
}

const unskip = (schedule) =>
  post(`/schedules/${schedule.id}/skip`, { turns: 0 }).then(listSchedules).catch((failure) => tell(card, "bad", failure.message));

function row(schedule) {
  const { when, skip } = schedule;
  const details = schedule.tasks.map((task) => [task.on.map(nameOf).join(", "), inPairs(task.arguments)].filter(Boolean).join(" · "));
  return html("li", { "data-schedule": schedule.id },
    html("div", {}, html("strong", {}, schedule.name), " ", pill(schedule.state),
      html("small", {}, [schedule.id, schedule.from_file ? "from its flow file" : schedule.author, ...details].filter(Boolean).join(" · ")),
      schedule.problem && html("small", { class: "bad" }, `Its last turn was refused: ${schedule.problem}`)),
    html("div", {}, when.cron ? html("code", {}, when.cron) : "Once", when.cron && when.timezone && html("span", { class: "hint" }, ` ${when.timezone}`),
      html("small", {}, (when.cron ? schedule.state === "active" : schedule.next_at) && `Next: ${moment(schedule.next_at)}, your time. `,
        schedule.runs.length > 0 && html("a", { href: `#runs/${schedule.runs[0]}` }, "Last run")),
      skip > 0 && html("small", {}, `Skips ${skip} ${skip > 1 ? "turns" : "turn"}. `,
        schedule.can.includes("skip") && html("button", { class: "undo", onclick: () => unskip(schedule) }, "Undo"))),
    html("div", { class: "actions" }, schedule.can.map((verb) =>
      html("button", { onclick: () => change(schedule, verb) }, verb[0].toUpperCase() + verb.slice(1)))));
}

export const listSchedules = latest(() => get("/schedules", { after: pages.at(-1) }), onChange((found) => {
  next = found.next;
  find("ul", card).replaceChildren(...found.schedules.map(row));
  find(".heading .hint", card).textContent = found.silent.length ? `No answer from ${found.silent.map(nameOf).join(", ")}.` : "";
  find("[name=previous]", card).hidden = !pages.length;
  find("[name=next]", card).hidden = !next;
}));

async function edit(schedule) {
  const { offers } = await get("/jobs");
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

dialog.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { schedule, tasks } = edited;
  const changed = (value, before) => (JSON.stringify(value) === before ? null : value);
  try {
    await post(`/schedules/${schedule.id}/edit`, {
      revision: schedule.revision,
      when: changed(whenIn(dialog), edited.when),
      arguments: changed(tasks.map(valuesIn), edited.values),
    });
    dialog.close();
    await listSchedules();
  } catch (failure) {
    tell(dialog, "bad", failure.message);
  }
});
find("[name=close]", dialog).addEventListener("click", () => dialog.close());
find("[name=previous]", card).addEventListener("click", () => pages.pop() && listSchedules());
find("[name=next]", card).addEventListener("click", () => next !== pages.at(-1) && pages.push(next) && listSchedules());
