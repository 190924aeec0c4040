// A list of scanned products that is sent as one write, and acts once however often it is sent.

import { get, newRef, post } from "./api.js";
import { find, html, number, tell } from "./dom.js";

const MOST_UNITS = 999_999; // fewer digits than a barcode that lands in the wrong field

export class Basket {
  /**
   * `job` says what the basket is for: its `path`, the `fields(form, lines)` to send too,
   * a `remark(level, units)` for each line, and `answered(answer, basket)`, which returns true
   * if the basket is done with.
   */
  constructor(section, job) {
    this.section = section;
    this.job = { least: 1, ...job };
    this.form = find(".finish", section);
    this.scan = find("[data-scan]", section);
    this.button = find(".primary", section);
    this.label = this.button.textContent;
    this.scan.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.add(this.scan.value.trim());
      this.scan.value = "";
      this.scan.focus();
    });
    this.scan.addEventListener("keydown", (event) => {
      const [step, [line]] = [{ ArrowUp: 1, ArrowDown: -1 }[event.key], this.lines];
      if (!step || !line || this.sent) return;
      event.preventDefault();
      this.change(line, line.units + step);
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.send();
    });
    this.form.elements.clear.addEventListener("click", () => this.discard());
  }

  /** A basket outlives a reload. `sent` is a write whose outcome is not known yet. */
  open(store) {
    if (this.store?.id !== store.id) {
      this.key = `${store.id} ${this.section.id}`;
      Object.assign(this, { lines: [], sent: null }, JSON.parse(sessionStorage.getItem(this.key)));
      this.form.reset();
      this.job.edited?.(this);
      tell(this.section);
      if (this.sent) this.warnOfDoubt("");
    }
    this.store = store;
    this.draw();
  }

  async add(code) {
    if (!code) return;
    if (this.sent) return this.warnOfDoubt(`${code} was not added.`);
    const known = this.lines.find((each) => each.product.toUpperCase() === code.toUpperCase());
    const line = known ?? { product: code, units: 0, scannedAt: Date.now() };
    this.lines = [line, ...this.lines.filter((each) => each !== line)];
    this.change(line, line.units + 1);
    // The line is only described here. The store decides when the basket is sent.
    const found = await get(`/stores/${this.store.id}/stock`, { product: code }).catch(() => null);
    if (found) line.level = found[0] ?? { name: "", on_hand: 0, available: 0, unknown: true };
    this.update();
  }

  change(line, units) {
    line.units = Math.min(units, MOST_UNITS);
    this.lines = this.lines.filter((each) => each.units >= this.job.least);
    this.job.edited?.(this);
    tell(this.section);
    this.draw();
    this.scan.focus();
  }

  finish() {
    this.form.requestSubmit();
  }

  /** By product, as the store spells its id. */
  get names() {
    return Object.fromEntries(this.lines.map(({ product, level }) => [product.toUpperCase(), level?.name || product]));
  }

  async send() {
    if (this.sending || !(this.lines.length || this.job.mayBeEmpty)) return;
    const doubted = this.sent;
    const lines = Object.fromEntries(this.lines.map((line) => [line.product, line.units]));
    const body = { ref: newRef(), lines: this.lines.length ? lines : null, ...this.job.fields(this.form.elements, this.lines) };
    this.sent ??= { body, at: Date.now() };
    this.setSending(true);
    try {
      const aged = this.job.aged?.(this.sent.body, (Date.now() - this.sent.at) / 1000);
      const answer = await post(`/stores/${this.store.id}/${this.job.path}`, { ...this.sent.body, ...aged });
      this.sent = null;
      if (this.job.answered(answer, this)) this.empty();
    } catch (failure) {
      // Only the store's own refusal settles the doubt about an earlier try.
      if (failure.inDoubt || (doubted && failure.status !== 409)) this.warnOfDoubt(failure.message);
      else {
        this.sent = null;
        tell(this.section, "bad", failure.message);
      }
    }
    this.setSending(false);
    find(".outcome", this.section).scrollIntoView({ block: "nearest" });
  }

  setSending(sending) {
    this.sending = find("#store").disabled = sending;
    this.draw();
  }

  warnOfDoubt(why) {
    const doubt = `It is not known yet whether ${this.sent.body.ref} went through. Try again: it cannot count twice.`;
    tell(this.section, "warn", `${why} ${doubt}`);
  }

  discard() {
    if (this.sent && !confirm("This may have gone through already. Clear it without finding out?")) return;
    this.sent = null;
    this.empty();
    tell(this.section);
    this.draw();
  }

  empty() {
    this.lines = [];
    this.form.reset();
    this.job.edited?.(this);
    this.scan.focus();
  }

  draw() {
    this.rows = this.lines.map((line) => [line, this.row(line)]);
    find(".lines", this.section).replaceChildren(...this.rows.map(([, row]) => row));
    this.button.disabled = this.sending || !(this.lines.length || this.job.mayBeEmpty);
    this.button.textContent = this.sent && !this.sending ? "Try again" : this.label;
    this.form.elements.clear.disabled = Boolean(this.sending);
    for (const field of this.form.querySelectorAll("input, select")) field.disabled = Boolean(this.sent);
    this.update();
  }

  /** Everything but the controls, which someone may be using. */
  update() {
    sessionStorage.setItem(this.key, JSON.stringify({ lines: this.lines, sent: this.sent }));
    const total = this.lines.reduce((sum, line) => sum + line.units, 0);
    find(".total strong", this.section).textContent = number(total);
    find(".total span", this.section).textContent = total === 1 ? "unit" : "units";
    for (const [{ product, units, level }, row] of this.rows) {
      const [tone, remark] = level ? this.job.remark(level, units) : ["", "…"];
      const words = [level?.name && `${product} · `, html("span", {}, remark)];
      find(".what", row).replaceChildren(level?.name || product, html("small", { class: tone }, words));
    }
  }

  row(line) {
    const disabled = Boolean(this.sent);
    const step = (sign, label, by) =>
      html("button", { disabled, "aria-label": `${label} ${line.product}`, onclick: () => this.change(line, line.units + by) }, sign);
    const fits = (field) => field.validity.valid && field.valueAsNumber >= this.job.least;
    const units = html("input", {
      type: "number", min: 0, max: MOST_UNITS, value: line.units, required: true, disabled,
      "aria-label": `Units of ${line.product}`,
      onfocus: () => units.select(),
      oninput: () => {
        line.units = fits(units) ? units.valueAsNumber : Number(units.defaultValue);
        this.job.edited?.(this);
        this.update();
      },
      onblur: () => (units.value = units.defaultValue = line.units),
      onkeydown: (event) => {
        if (event.key !== "Enter") return;
        event.preventDefault();
        this.change(line, units.validity.valid ? units.valueAsNumber : line.units);
      },
    });
    return html("li", {}, html("span", { class: "what" }), step("−", "One less of", -1), units, step("+", "One more of", 1));
  }
}
