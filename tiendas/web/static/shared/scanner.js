// The one way to scan and to type units. A scanner is a very fast keyboard, which types into
// whichever field has the focus: so a field for units has to tell a number from a scan.

import { find, html, number, tell } from "./dom.js";

export const MOST_UNITS = 999_999; // fewer digits than any barcode
const UNITS = /^\d{1,6}$/;
const SCANNER_GAP_MS = 50; // between two keys; no finger keeps that up
const UNSEEN_MS = 1000;

export class Scanner {
  /** `take(code)` gets each scan, and `isKnown(code)` says whether a text is a code at all. */
  constructor(section, { take, isKnown }) {
    Object.assign(this, { section, take, isKnown, work: Promise.resolve(), unseenAt: -Infinity });
    this.field = find("[data-scan]", section);
    this.field.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.enter();
    });
    let burst; // the latest keys that came at a scanner's pace, and what their field held before
    section.addEventListener("keydown", (event) => {
      const { key, target: field, timeStamp: at } = event;
      if (event.ctrlKey || event.metaKey || !field.matches("input:not([data-scan])")) return;
      if (burst?.field !== field || at - burst.at >= SCANNER_GAP_MS) burst = { field, before: field.value, code: "" };
      Object.assign(burst, { at, code: burst.code + (key.length === 1 ? key : "") });
      if (key !== "Enter") return;
      // A scan ends with Enter, so Enter in a field never books anything.
      event.preventDefault();
      this.field.focus();
      if (burst.code && !field.matches(".units")) this.await(this.reclaim(burst));
    });
  }

  /** A product that was scanned into a note or a number is taken out again. A slip's code stays. */
  async reclaim({ field, before, code }) {
    const isStray = (field.type === "number" && code.length > 1) || (await this.isKnown(code));
    if (!isStray) return;
    field.value = before;
    await this.take(code);
  }

  enter() {
    const code = this.field.value.trim();
    this.field.value = "";
    this.field.focus();
    this.await(this.take(code));
  }

  await(work) {
    this.work = Promise.all([this.work, work]).then(() => {});
  }

  /**
   * Call it before a write. False if something that was typed had not been entered: it is entered
   * now, and the person must see that before anything is booked.
   */
  async isSettled() {
    if (document.activeElement.matches(".units")) document.activeElement.blur();
    const typed = this.field.value.trim();
    if (typed) this.enter();
    for (let work; work !== this.work; ) await (work = this.work);
    const isUnseen = typed || performance.now() - this.unseenAt < UNSEEN_MS;
    this.unseenAt = -Infinity;
    if (isUnseen && !find(".outcome .notice", this.section)) tell(this.section, "warn", "Nothing is booked yet: a code was still being typed. Check the screen, and press again.");
    return !isUnseen;
  }

  /** `changed(units, at)` gets a number once it is complete, with the time at which it was typed. */
  unitsField({ value, most = MOST_UNITS, changed }) {
    const field = html("input", { class: "units", inputmode: "numeric", autocomplete: "off" });
    let typing, keyAt;
    const show = (text) => {
      field.value = text;
      typing = { first: field.value, text: field.value, lastKeyAt: -Infinity };
      field.setCustomValidity(UNITS.test(text) && text <= most ? "" : `Type a whole number up to ${number(most)}.`);
    };
    const finish = async (done) => {
      const [units, typedAt, code] = await split(done, this.isKnown);
      show(units);
      if (field.validity.valid && typedAt) changed?.(Number(units), typedAt);
      if (code && !done.byEnter) this.unseenAt = performance.now();
      if (code) await this.take(code);
    };
    field.addEventListener("focus", () => field.select());
    field.addEventListener("keydown", (event) => {
      keyAt = event.timeStamp;
      if (event.key === "Enter" && !event.ctrlKey) Object.assign(typing, { byEnter: true, endedFast: keyAt - typing.lastKeyAt < SCANNER_GAP_MS });
    });
    field.addEventListener("input", (event) => {
      const at = keyAt ?? event.timeStamp;
      if (typing.wasPasted || at - typing.lastKeyAt >= SCANNER_GAP_MS) Object.assign(typing, { before: typing.text, beforeAt: typing.at, burst: "" });
      Object.assign(typing, { text: field.value, at: Date.now(), lastKeyAt: at, burst: typing.burst + (event.data ?? ""), wasPasted: event.data?.length > 1 });
      keyAt = null;
    });
    field.addEventListener("blur", () => {
      const done = typing;
      show(field.value);
      if (done.at) this.await(finish(done));
    });
    show(value);
    return Object.assign(field, { show, most });
  }
}

/** What a field for units holds, as [units, when they were typed, the code that was scanned]. */
async function split({ first, text, at, before, beforeAt, burst, endedFast }, isKnown) {
  const byTiming = [before, beforeAt, burst];
  const whole = [text.trim(), at];
  if (UNITS.test(whole[0])) {
    const isScan = endedFast && burst && ((burst.length > 1 && burst !== text) || (await isKnown(burst)));
    return isScan ? byTiming : whole;
  }
  // A wireless scanner may stall within a code, so each place at which it could begin is tried.
  const digits = /^\d{0,6}/.exec(text)[0].length;
  const cuts = Array.from({ length: digits + 1 }, (_, end) => (end ? [text.slice(0, end), at, text.slice(end)] : [first, null, text]));
  const readings = [byTiming, ...cuts].filter(([units, , code]) => UNITS.test(units) && code);
  const known = await Promise.all(readings.map(([, , code]) => isKnown(code)));
  return readings.find((_, place) => known[place]) ?? (endedFast && readings[0] === byTiming ? byTiming : whole);
}

/** A field for units with a button on each side. `set(units)` changes it as the buttons do. */
export function stepper(scanner, { name, changed, ...options }) {
  const field = scanner.unitsField({ changed, ...options });
  const set = (units) => {
    field.show(Math.max(0, Math.min(units, field.most)));
    changed?.(Number(field.value));
  };
  const units = () => Number(field.value) || 0;
  const [less, more] = [["−", -1], ["+", 1]].map(([sign, by]) => html("button", { type: "button", onclick: () => set(units() + by) }, sign));
  const rename = (text) => ([less.ariaLabel, field.ariaLabel, more.ariaLabel] = ["One less", "Units", "One more"].map((start) => `${start} of ${text}`));
  rename(name);
  return Object.assign(html("span", { class: "stepper" }, less, field, more), { set, units, rename });
}
