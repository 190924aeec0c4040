// Builds elements. Text only ever becomes text nodes: nothing here parses HTML.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const find = (selector, within = document) => within.querySelector(selector);

export const pill = (word) => html("span", { class: `pill ${word.replaceAll(" ", "_")}` }, word);

/** Says how something ended, in the section's own place for that. With no words, clears it. */
export function tell(section, tone, ...words) {
  const notices = words.length ? [html("p", { class: `notice ${tone}` }, ...words)] : [];
  const place = find(".outcome", section);
  place.replaceChildren(...notices);
  if (words.length) place.scrollIntoView({ block: "nearest" });
}

export const SETTLE_MS = 600; // longer than a double click
const settling = new WeakMap();

/** This part of the screen has just changed under the finger, so for a moment a press lands on nothing. */
export function settle(part = find("main")) {
  part.classList.add("settling");
  clearTimeout(settling.get(part));
  settling.set(part, setTimeout(() => part.classList.remove("settling"), SETTLE_MS));
}

/**
 * Draws a list, keeping the element of each item that has not changed, with whatever is typed in
 * it. If one of them has to give way, the list settles.
 */
export function keyedList(list) {
  let drawn = new Map();
  return (items, build, keyOf = JSON.stringify) => {
    const wanted = new Map(items.map((item) => [keyOf(item), drawn.get(keyOf(item)) ?? build(item)]));
    const elements = [...wanted.values()];
    if ([...drawn.values()].some((element, place) => element !== elements[place])) settle(list);
    for (const [key, element] of drawn) if (!wanted.has(key)) element.remove();
    elements.forEach((element, place) => {
      if (list.children[place] !== element) list.insertBefore(element, list.children[place] ?? null);
    });
    drawn = wanted;
  };
}

export const choice = (type, name, value, checked, ...words) =>
  html("label", {}, html("input", { type, name, value, checked }), html("span", {}, ...words));

/** Fills a list of choices, and keeps the one that was made. */
export function offer(select, choices, wanted = select.value) {
  const fixed = [...select.options].filter((option) => option.value === "");
  select.replaceChildren(...fixed, ...choices.map(([value, text]) => html("option", { value, selected: String(value) === wanted }, text)));
}

/** `columns` are headings, and a cell that is a number is set as one. */
export function table(columns, rows) {
  const kinds = columns.map((_, place) => (rows.some((row) => typeof row[place] === "number") ? "number" : null));
  const cell = (value, place) => html(place ? "td" : "th", { class: kinds[place], "data-label": columns[place] }, typeof value === "number" ? value.toLocaleString() : value);
  return html("table", { class: "stacked" },
    html("thead", {}, html("tr", {}, columns.map((heading, place) => html("th", { class: kinds[place] }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell)))));
}

/** While a page loads, the browser scrolls to whatever shows under its #name, and takes the focus. */
export const afterLoading = (start) => addEventListener("load", () => setTimeout(start));

export function afterTyping(field, react) {
  let typing;
  field.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(react, 250);
  });
}

/** Draws only when the data differs, so that polling disturbs no focus or selection. */
export function onChange(draw) {
  let drawn;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) draw(data);
    drawn = text;
  };
}

export const number = (value) => Math.round(value).toLocaleString();
export const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 }).format;
export const moment = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const deadline = (at) => new Date(at).toLocaleString(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** A product's id may be `__proto__` or `constructor`. */
export const entryIn = (object, product, otherwise = 0) => (Object.hasOwn(object, product) ? object[product] : otherwise);
export const unitsIn = (lines) => Object.values(lines).reduce((sum, units) => sum + units, 0);
export const nameIn = (names, product) => entryIn(names, product, product);
export const code = (text) => html("span", { class: "code" }, text);

export const inWords = (lines, names) =>
  Object.entries(lines).map(([product, units]) => `${number(units)} × ${nameIn(names, product)}`);

/** The first few of a list that may be thousands long. */
export const some = (items, most = 5) =>
  items.slice(0, most).join("; ") + (items.length > most ? ` and ${number(items.length - most)} more` : "");
