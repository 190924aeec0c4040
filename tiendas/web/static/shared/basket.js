// A list of scanned products that is sent as one write.

import { find, html, inWords, keyedList, number, some, tell } from "./dom.js";
import { Suggestions, lookUp } from "./products.js";
import { MOST_UNITS, Scanner, stepper } from "./scanner.js";
import { keep, recall } from "./session.js";
import { Writer, newRef } from "./writer.js";

export class Basket {
  /**
   * `job` says what the basket is for: `write(fields, lines, basket)` gives the `path` and `body`,
   * `remark(level, units)` describes a line, and `answered(answer, basket, write)` returns true if
   * the basket is done with. `edited(basket)`, `refused(failure, basket)` and `aged` are optional.
   */
  constructor(section, job) {
    this.section = section;
    this.job = { least: 1, ...job };
    this.form = find(".finish", section);
    this.button = find(".actions .primary", section);
    this.label = this.button.textContent;
    this.drawRows = keyedList(find(".lines", section));
    this.scanner = new Scanner(section, { take: (code) => this.add(code), isKnown: (code) => lookUp(this.store, code) });
    this.suggestions = new Suggestions(section, this.scanner.field, { store: () => this.store, chosen: (product) => this.choose(product) });
    this.writer = new Writer(section, {
      answered: (answer, write) => this.job.answered(answer, this, write) && this.empty(),
      refused: (failure) => this.job.refused?.(failure, this),
      gaveUp: () => this.empty(),
      after: () => this.renew(),
      aged: job.aged,
    });
    this.scanner.field.addEventListener("keydown", (event) => {
      const [step, [line]] = [{ ArrowUp: 1, ArrowDown: -1 }[event.key], this.lines];
      if (!step || !line || this.writer.isBusy) return;
      event.preventDefault();
      this.rows.get(line).stepper.set(line.units + step);
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.finish();
    });
    find(".lines", section).addEventListener("input", () => this.drawTotal());
    this.form.addEventListener("input", () => this.renew());
    this.form.elements.clear.addEventListener("click", () => {
      this.empty();
      this.edited();
    });
  }

  /** A basket outlives a reload. */
  open(store) {
    const isAnother = this.store?.id !== store.id;
    this.store = store;
    if (!isAnother) return this.describeAll();
    this.key = `${this.section.id} at ${store.id}`;
    Object.assign(this, { lines: [], ref: newRef(), rows: new WeakMap() }, recall(this.key));
    this.form.reset();
    this.job.edited?.(this);
    this.suggestions.show("");
    this.writer.open(this.key);
    this.draw();
    this.describeAll();
  }

  async add(code) {
    if (!code) return;
    if (this.writer.isSending) await this.writer.done; // the next customer's first scan
    if (this.writer.isBusy) return this.writer.warnOfDoubt(`${code} was not added.`);
    this.suggestions.show("");
    const line = { product: code, units: 1, at: Date.now() };
    const kept = this.put(line);
    await this.describe(kept);
    if (kept.level !== null || kept !== this.lines[0] || this.scanner.field.value) return;
    await this.suggestions.show(code);
    kept.isSearch ||= this.suggestions.hasMatchesFor(code);
    this.draw();
  }

  /** A suggestion takes the place of the words that found it. */
  choose({ product }) {
    this.lines = this.lines.filter((line) => !(line.level === null && line.product === this.suggestions.words));
    this.scanner.field.value = product;
    this.scanner.enter();
  }

  /** Puts a line on top. If its product has a line already, that one takes its units. */
  put(line) {
    const same = this.lines.find((each) => each !== line && each.product.toUpperCase() === line.product.toUpperCase());
    this.lines = [same ?? line, ...this.lines.filter((each) => each !== same && each !== line)];
    if (same) this.rows.get(same).stepper.set(same.units + line.units);
    else this.edited();
    return same ?? line;
  }

  /** The line is only described here. The store decides when the basket is sent. */
  async describe(line) {
    const level = await lookUp(this.store, line.product);
    if (!this.lines.includes(line) || this.writer.isBusy) return;
    Object.assign(line, { level, isDescribed: true });
    if (level && level.product !== line.product) {
      line.product = level.product; // a barcode and an id are one product
      this.rows.get(line).stepper.rename(line.product);
      if (this.lines.some((each) => each !== line && each.product === line.product)) this.put(line);
    }
    this.draw();
  }

  /** Once it is opened again, the books may have moved. */
  describeAll() {
    for (const line of this.lines.slice(0, 20)) this.describe(line);
  }

  edited() {
    this.lines = this.lines.filter((each) => each.units >= this.job.least);
    this.job.edited?.(this);
    tell(this.section);
    this.renew();
  }

  /** The ref goes with the basket as it stands, so that a copy of this tab cannot book it again. */
  renew() {
    this.ref = newRef();
    this.draw();
  }

  empty() {
    this.lines = [];
    this.form.reset();
    this.suggestions.show("");
    this.job.edited?.(this);
    this.scanner.field.focus({ preventScroll: true });
  }

  /** By product, as the store keys it. */
  get names() {
    return Object.fromEntries(this.lines.map(({ product, level }) => [level?.key ?? product.toUpperCase(), level?.name || product]));
  }

  async finish() {
    if (this.writer.isBusy) return this.writer.retry();
    if (!(await this.scanner.isSettled()) || !this.lines.length) return;
    if (![...this.section.querySelectorAll(".units"), this.form].every((each) => each.reportValidity())) return;
    const lines = Object.fromEntries(this.lines.map((line) => [line.product, line.units]));
    const names = Object.fromEntries(this.lines.map((line) => [line.product, line.level?.name || line.product]));
    const { path, body, ...rest } = this.job.write(this.form.elements, lines, this);
    const what = `${this.label.toLowerCase()} ${some(inWords(lines, names), 3)}`;
    this.writer.send({ path: `/stores/${this.store.id}/${path}`, body: { ref: this.ref, ...body }, what, ...rest });
  }

  draw() {
    keep(this.key, { lines: this.lines, ref: this.ref });
    this.drawRows(this.lines, (line) => this.row(line), (line) => line);
    this.drawTotal();
    this.button.textContent = this.label;
    for (const line of this.lines) {
      const { product, units, level, isDescribed } = line;
      const [tone, remark] = level !== undefined ? this.job.remark(level, units) : isDescribed ? ["warn", "could not be looked up"] : ["", "…"];
      const words = [level?.name && `${product} · `, html("span", {}, remark)];
      find(".what", this.rows.get(line)).replaceChildren(level?.name || product, html("small", { class: tone }, words));
    }
  }

  /** It follows what is being typed, unless that is too long to be units. */
  drawTotal() {
    const shown = (line) => this.rows.get(line).stepper.units();
    const total = this.lines.reduce((sum, line) => sum + (shown(line) > MOST_UNITS ? line.units : shown(line)), 0);
    find(".total strong", this.section).textContent = number(total);
    find(".total span", this.section).textContent = total === 1 ? "unit" : "units";
  }

  row(line) {
    const units = stepper(this.scanner, {
      name: line.product,
      value: line.units,
      changed: (now, typedAt) => {
        // A figure that is typed is true as of then. One more scan adds to what was true before.
        Object.assign(line, { units: now, at: typedAt ?? line.at });
        this.edited();
      },
    });
    const row = Object.assign(html("li", {}, html("span", { class: "what" }), units), { stepper: units });
    this.rows.set(line, row);
    return row;
  }
}
