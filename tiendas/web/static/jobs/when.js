// When a schedule runs: the common repeats in words, and a cron rule for the rest.

import { html } from "../shared/dom.js";

const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

// The last four fields of each one's cron rule. H stands for the hour.
const REPEATS = new Map([
  ["H * * *", "Every day"],
  ["H * * 1-5", "Monday to Friday"],
  ["H * * 1-6", "Monday to Saturday"],
  ...[1, 2, 3, 4, 5, 6, 0].map((day) => [`H * * ${day}`, `Every ${DAYS[day]}`]),
  ["H 1 * *", "On the 1st of each month"],
  ["* * * *", "Every hour"],
]);

function readRule(cron) {
  const [, minute, hour, rest] = /^(\d\d?) (\d\d?|\*) (\S+ \S+ \S+)$/.exec(cron) ?? [];
  const repeat = `${hour === "*" ? "*" : "H"} ${rest}`;
  if (!REPEATS.has(repeat) || (hour === "*" && Number(minute))) return null;
  return { repeat, time: hour === "*" ? "" : `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` };
}

export function ruleInWords(cron) {
  const read = readRule(cron);
  return read ? [REPEATS.get(read.repeat), read.time].filter(Boolean).join(" at ") : html("code", {}, cron);
}

const input = (name, attributes) => html("input", { "data-when": name, autocomplete: "off", autocapitalize: "none", ...attributes });

function repeatFields(cron) {
  const read = cron ? readRule(cron) : { repeat: "H * * *", time: "03:00" };
  const choices = [...REPEATS, ["", "By a cron rule"]].map(([value, text]) => html("option", { value, selected: value === (read?.repeat ?? "") }, text));
  const repeat = html("select", {}, choices);
  const time = html("input", { type: "time", value: read?.time || "03:00", required: true });
  const rule = input("cron", { required: true, value: cron });
  const labels = [
    html("label", {}, "Repeat", repeat),
    html("label", {}, "At", time),
    html("label", {}, "Cron rule", rule, html("small", {}, "30 2 * * * is every day at 02:30.")),
  ];
  function write() {
    const [hour, minute] = time.value.split(":").map(Number);
    const isTimed = repeat.value.startsWith("H");
    if (repeat.value) rule.value = `${isTimed ? minute : 0} ${repeat.value.replace("H", hour)}`;
    labels[1].hidden = time.disabled = !isTimed;
    labels[2].hidden = Boolean(repeat.value);
  }
  for (const field of [repeat, time]) field.addEventListener("input", write);
  write();
  return labels;
}

/** The fields for a time (`at`) or a rule (`cron`). With no `when`, they are for a new schedule. */
export function timeFields(kind, when) {
  const zone = when ? when.timezone : Intl.DateTimeFormat().resolvedOptions().timeZone;
  return [
    ...(kind === "at" ? [html("label", {}, "Time", input("at", { type: "datetime-local", required: true, value: when?.at.slice(0, 16) }))] : repeatFields(when?.cron)),
    html("label", {}, "Time zone", input("timezone", { value: zone, placeholder: "That of the store" })),
  ];
}

export const whenIn = (form) => Object.fromEntries(
  [...form.querySelectorAll("[data-when]")].filter((each) => each.value).map((each) => [each.dataset.when, each.value]));
