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
  find(".outcome", section).replaceChildren(...notices);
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
export const storeName = (store) => store.name || `Store ${store.id}`;
export const deadline = (at) => new Date(at).toLocaleString(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** A product's name, from an object of them. Its id may be `__proto__` or `constructor`. */
export const nameIn = (names, product) => (Object.hasOwn(names, product) ? names[product] : product);

export const inWords = (lines, names) =>
  Object.entries(lines).map(([product, units]) => `${number(units)} × ${nameIn(names, product)}`);

/** The first few of a list that may be thousands long. */
export const some = (items, most = 5) =>
  items.slice(0, most).join("; ") + (items.length > most ? ` and ${number(items.length - most)} more` : "");
