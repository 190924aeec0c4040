// What a run's steps gave, as tables.

import { withQuery } from "../shared/api.js";
import { html, nameIn, number, table } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { asText } from "./words.js";

const MAX_ROWS = 500;
const MAX_MEMBERS = 100;
const MOST_OPEN = 4;

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const heading = (name) => name.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());

function cell(column, value) {
  if (["store", "source", "target", "from", "to"].includes(column) && Number.isInteger(value)) return nameOf(value);
  return typeof value === "number" ? value : asText(value ?? "");
}

function productCell(row, names) {
  const [id, name] = [asText(row.product ?? ""), asText(row.name || nameIn(names, String(row.product)))];
  return [name, name !== id && html("small", {}, id)];
}

const download = (run, store, { name, size }) => html("p", {},
  html("a", { href: withQuery(`/api/runs/${run.id}/file`, { store, name }), download: true }, `Download ${name.split("/").at(-1)}`),
  html("span", { class: "hint" }, ` ${number(Math.ceil(size / 1000))} kB`));

/** A list of objects is a table as it is. Units by product are one of two columns. */
function asRows(value) {
  if (Array.isArray(value) && value.length && value.every(isObject)) return value;
  const pairs = isObject(value) ? Object.entries(value) : [];
  return pairs.length && pairs.every(([, units]) => Number.isInteger(units)) ? pairs.map(([product, units]) => ({ product, units })) : null;
}

function output(name, value, names) {
  const rows = asRows(value);
  if (!rows) return html("p", {}, html("span", { class: "hint" }, `${heading(name)}: `), isObject(value) && !Object.keys(value).length || value?.length === 0 ? "none" : cell(name, value));
  const found = [...new Set(rows.flatMap(Object.keys))];
  const columns = found.includes("product") ? ["product", ...found.filter((each) => !["product", "name"].includes(each))] : found;
  const cells = (row) => columns.map((column) => (column === "product" ? productCell(row, names) : cell(column, row[column])));
  return html("div", {},
    html("p", { class: "hint" }, heading(name), rows.length > MAX_ROWS && `: the first ${MAX_ROWS} of ${number(rows.length)}`),
    html("div", { class: "scroll", tabindex: 0 }, table(columns.map(heading), rows.slice(0, MAX_ROWS).map(cells))));
}

export function results(run) {
  const members = run.steps.flatMap((step) => step.members.map((member) => ({ step, ...member }))).filter((member) => Object.keys(member.outputs).length || member.files.length);
  const drawn = members.slice(0, MAX_MEMBERS).map(({ step, store, outputs, files }) => html("details", { class: "result", open: members.length <= MOST_OPEN },
    html("summary", {}, [run.steps.length > 1 && step.name, nameOf(store)].filter(Boolean).join(" · ")),
    Object.entries(outputs).map(([name, value]) => output(name, value, run.names)),
    files.map((file) => download(run, store, file))));
  return members.length > MAX_MEMBERS ? [...drawn, html("p", { class: "hint" }, `Only the first ${MAX_MEMBERS} results are shown.`)] : drawn;
}
