// Things that wait at a store (orders, receipts, transfers) as cards, each with something to do.

import { find, html, keyedList, nameIn, pill, tell } from "./dom.js";
import { Scanner } from "./scanner.js";
import { View } from "./view.js";
import { Writer } from "./writer.js";

export class Cards {
  /**
   * `job.ask(store, wanted)` gives `{items, names, more, missing}`, and `job.card(item, names, cards)`
   * draws one. `job.answered(answer, write)` gives the tone and words of a write's outcome.
   * `job.scanned(code, cards)` may take a scan for itself, by returning true.
   */
  constructor(section, job) {
    Object.assign(this, { section, job, wanted: "" });
    this.list = find(".cards", section);
    this.drawCards = keyedList(this.list);
    this.scanner = new Scanner(section, { take: (code) => this.scanned(code), isKnown: (code) => job.isKnown?.(code, this) });
    this.view = new View(this.list, {
      everyMs: 3000,
      ask: async () => ({ store: this.store, wanted: this.wanted, ...(await job.ask(this.store, this.wanted)) }),
      draw: (page) => {
        const begun = [...this.list.querySelectorAll("[data-begun]")];
        this.draw(page);
        if (!this.writer.isBusy && begun.some((each) => !each.isConnected)) tell(section, "warn", "What you were entering has changed meanwhile. Check it again.");
      },
    });
    this.writer = new Writer(section, {
      answered: (answer, write) => {
        tell(section, ...job.answered(answer, write));
        this.wanted = "";
        this.scanner.field.focus({ preventScroll: true });
      },
      after: () => this.view.refresh(),
    });
    for (const kind of ["input", "click"]) {
      this.list.addEventListener(kind, ({ target }) => target.closest(".stepper")?.toggleAttribute("data-begun", true));
    }
    find(".filter button", section).addEventListener("click", () => this.search(""));
  }

  open(store) {
    if (this.store?.id !== store.id) {
      this.scanner.field.value = this.wanted = "";
      this.draw({ items: [] });
      this.writer.open(`${this.section.id} at ${store.id}`);
    }
    this.store = store;
    this.view.restart();
  }

  /** The card that a search has found, if it has found just one. */
  get found() {
    const isCurrent = this.wanted && this.shownFor === this.wanted && this.view.state !== "stale";
    return isCurrent && this.list.childElementCount === 1 ? find("form", this.list) : null;
  }

  async scanned(code) {
    await this.searching; // a product's scan may come before its receipt is on the screen
    if (this.writer.isSending) await this.writer.done;
    if (this.writer.isBusy) return this.writer.warnOfDoubt(`${code} was not looked up.`);
    if (!(code && (await this.job.scanned?.(code, this)))) await this.search(code);
  }

  async search(wanted) {
    this.wanted = wanted;
    tell(this.section);
    this.draw({ items: [], wanted });
    await (this.searching = this.view.restart());
  }

  /** Acts only on what a search has found, so a stray key books nothing. */
  async finish() {
    if (this.writer.isBusy) return this.writer.retry();
    if (!(await this.scanner.isSettled())) return;
    if (this.found) find(".primary", this.found)?.click();
    else if (!find(".outcome .notice", this.section)) tell(this.section, "warn", `Scan or type ${this.job.one} first.`);
  }

  draw({ store, wanted = "", items, names, more }) {
    this.shownFor = wanted;
    this.list.dataset.empty = wanted ? this.job.notFound(wanted) : this.job.empty;
    this.drawCards(items, (item) => html("li", {}, this.job.card(item, names, this, wanted)), (item) => JSON.stringify([store.id, wanted, item]));
    find(".filter", this.section).hidden = !wanted;
    find(".filter .code", this.section).textContent = wanted;
    find(".more", this.section).hidden = !more;
  }

  /** `write()` gives what to send, or words on why there is nothing to send. */
  button(label, write, attributes = { class: "primary" }) {
    const { store } = this;
    const press = async ({ target }) => {
      if (!(await this.scanner.isSettled()) || !target.isConnected || !target.form.reportValidity()) return;
      const made = write(target.form.elements);
      if (typeof made === "string") tell(this.section, "warn", made);
      else this.writer.send({ ...made, path: `/stores/${store.id}/${made.path}` });
    };
    return html("button", { type: "button", onclick: press, ...attributes }, label);
  }
}

export const card = ({ title, about, state, rows }, ...rest) =>
  html("form", { class: "order", onsubmit: (event) => event.preventDefault() },
    html("header", {}, html("span", { class: "what" }, title, html("small", {}, about)), state && pill(state)),
    html("ul", { class: "rows" }, rows), ...rest);

/** A product's row on a card. */
export function row(product, names, remarks, ...controls) {
  const name = nameIn(names, product);
  const said = [name.toUpperCase() !== product && product, ...remarks].filter(Boolean)
    .flatMap((remark, place) => [place > 0 && " · ", html("span", {}, remark)]);
  return html("li", {}, html("span", { class: "what" }, name, html("small", {}, said)), ...controls);
}

/** The units in some steppers, by product, without the zeros. */
export const chosenIn = (steppers) =>
  Object.fromEntries([...steppers].map(([product, each]) => [product, each.units()]).filter(([, units]) => units));
