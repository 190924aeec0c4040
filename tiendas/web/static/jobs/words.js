// What the parts of the jobs page share: durations, values in words, and a field for each parameter.

import { html } from "../shared/dom.js";

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const inPairs = (values) => Object.entries(values).map(([name, value]) => `${name}=${asText(value)}`).join("  ");

export function took({ started_at, ended_at }) {
  if (!started_at || !ended_at) return "";
  const seconds = (new Date(ended_at) - new Date(started_at)) / 1000;
  return seconds < 100 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

/** An empty field sends nothing, so that a default stays the store's to fill in. */
export function field(param, value = "") {
  const usual = param.default === null ? "" : asText(param.default);
  const common = { "data-param": param.name, required: param.required, disabled: param.locked };
  const choices = { flag: ["true", "false"], choice: param.choices }[param.type];
  const type = { number: "number", datetime: value ? "text" : "datetime-local" }[param.type] ?? "text";
  const input = choices
    ? html("select", common, html("option", { value: "" }, usual && `Default (${usual})`), choices.map((each) => html("option", { value: each }, each)))
    : html("input", { ...common, type, step: param.whole ? 1 : "any", placeholder: usual || (param.type === "data" && "JSON"), autocomplete: "off", autocapitalize: "none" });
  input.value = asText(value);
  const help = [param.help, param.locked && "You lack the grant to set this."].filter(Boolean).join(" ");
  return html("label", {}, html("span", {}, param.name, param.required && html("em", {}, " required")), input, help && html("small", {}, help));
}

export const valuesIn = (form) => Object.fromEntries(
  [...form.querySelectorAll("[data-param]")].filter((each) => each.value !== "").map((each) => [each.dataset.param, each.value]));
