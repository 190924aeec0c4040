// What a run's steps gave, as tables.

import { html, nameIn, number, table } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { asText } from "./words.js";

const MAX_ROWS = 500;
const MAX_MEMBERS = 100;

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const heading = (name) => name.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());

function cell(column, value, names) {
  if (["store", "source", "target", "from", "to"].includes(column) && Number.isInteger(value)) return nameOf(value);
  if (column === "product") return nameIn(names, String(value));
  return typeof value === "number" ? value : asText(value ?? "");
}

/** A list of objects is a table as it is. Units by product are one of two columns. */
function asRows(value) {
  if (Array.isArray(value) && value.length && value.every(isObject)) return value;
  const pairs = isObject(value) ? Object.entries(value) : [];
  return pairs.length && pairs.every(([, units]) => Number.isInteger(units)) ? pairs.map(([product, units]) => ({ product, units })) : null;
}

function output(name, value, names) {
  const rows = asRows(value);
  if (!rows) return html("p", {}, html("span", { class: "hint" }, `${heading(name)}: `), isObject(value) && !Object.keys(value).length || value?.length === 0 ? "none" : cell(name, value, names));
  const columns = [...new Set(rows.flatMap(Object.keys))];
  return html("div", {},
    html("p", { class: "hint" }, heading(name), rows.length > MAX_ROWS && `: the first ${MAX_ROWS} of ${number(rows.length)}`),
    html("div", { class: "scroll", tabindex: 0 }, table(columns.map(heading), rows.slice(0, MAX_ROWS).map((row) => columns.map((column) => cell(column, row[column], names))))));
}

export function results(run) {
  const members = run.steps.flatMap((step) => step.members.map((member) => ({ step, ...member }))).filter((member) => Object.keys(member.outputs).length);
  const drawn = members.slice(0, MAX_MEMBERS).map(({ step, store, outputs }) => html("section", { class: "result" },
    html("h3", {}, [run.steps.length > 1 && step.name, nameOf(store)].filter(Boolean).join(" · ")),
    Object.entries(outputs).map(([name, value]) => output(name, value, run.names ?? {}))));
  return members.length > MAX_MEMBERS ? [...drawn, html("p", { class: "hint" }, `Only the first ${MAX_MEMBERS} results are shown.`)] : drawn;
}
