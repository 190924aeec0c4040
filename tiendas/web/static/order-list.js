// A store's web orders as cards, each with one thing to do.

import { get, latest, newRef, post } from "./api.js";
import { deadline, find, html, nameIn, number, onChange, pill, tell } from "./dom.js";

export class OrderList {
  /** `job` has the `list` to show, and the `path`, `label` and `done(order)` of its action. */
  constructor(section, job) {
    this.section = section;
    this.job = job;
    this.scan = find("[data-scan]", section);
    this.wanted = "";
    this.cards = new Map();
    this.draw = onChange(([store, page]) => this.drawPage(store, page));
    this.load = latest(
      async () => [this.wanted, this.store.id, await get(`/stores/${this.store.id}/orders`, { list: job.list, order: this.wanted })],
      ([wanted, ...answer]) => {
        this.shownFor = wanted;
        this.draw(answer);
      },
    );
    this.scan.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.searching = this.search(this.scan.value.trim());
    });
  }

  open(store) {
    if (this.store?.id !== store.id) {
      this.scan.value = this.wanted = "";
      tell(this.section);
      this.draw([store.id, { orders: [], next: null }]);
    }
    this.store = store;
    this.refresh();
  }

  /** Acts only on the one order that a search has found, so a stray key hands nothing over. */
  async finish() {
    await this.searching;
    const [card] = this.cards.values();
    if (this.wanted && this.shownFor === this.wanted && this.cards.size === 1) find("button", card).click();
    else tell(this.section, "warn", "Scan or type an order first.");
  }

  /** The page's banner already says when the store or the console is away. */
  async refresh() {
    await this.searching; // or its answer would be dropped as stale
    await this.load().catch(() => {});
  }

  async search(wanted) {
    this.wanted = wanted;
    this.scan.select();
    tell(this.section);
    try {
      await this.load();
      if (wanted && !this.cards.size) tell(this.section, "warn", `${wanted} is not on this list.`);
    } catch (failure) {
      tell(this.section, "bad", failure.message);
    }
  }

  /** A card stays as it is, with its ref and what was typed in it, until its order changes. */
  drawPage(store, page) {
    const keyed = page.orders.map((order) => [JSON.stringify([store, order]), order]);
    const cards = new Map(keyed.map(([key, order]) => [key, this.cards.get(key) ?? this.card(store, order, page.names)]));
    for (const [key, card] of this.cards) if (!cards.has(key)) card.remove();
    const list = find(".orders", this.section);
    [...cards.values()].forEach((card, place) => {
      if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
    });
    this.cards = cards;
    find(".more", this.section).hidden = page.next === null;
  }

  card(store, order, names) {
    const { label, inPart, list } = this.job;
    const open = list !== "to_put_back";
    const fields = new Map();
    const rows = Object.entries(order.remaining).map(([product, waiting]) => {
      const [name, short] = [nameIn(names, product), Object.hasOwn(order.short, product) ? order.short[product] : 0];
      const most = waiting - short;
      const units = inPart
        ? html("input", { type: "number", min: 0, max: most, value: most, required: true, "aria-label": `Units of ${product}` })
        : html("strong", {}, `× ${number(waiting)}`);
      fields.set(product, units);
      const remark = [name.toUpperCase() !== product && product, inPart && `${number(waiting)} waiting`, short && `${number(short)} short`];
      const small = html("small", { class: short ? "short" : null }, remark.filter(Boolean).join(" · "));
      return html("li", {}, html("span", { class: "what" }, name, small), units);
    });
    const button = html("button", { class: "primary", disabled: open && order.status !== "reserved" },
      order.status === "held" ? "Not paid yet" : label);
    const ref = newRef();
    const act = async (event) => {
      event.preventDefault();
      const chosen = [...fields].map(([product, field]) => [product, field.valueAsNumber]).filter(([, units]) => units);
      if (inPart && !chosen.length) return tell(this.section, "warn", "Choose at least one unit.");
      button.disabled = true;
      const body = { ref, order: order.order, channel: order.channel, ...(inPart && { only: Object.fromEntries(chosen) }) };
      await this.send(store, body);
      button.disabled = false;
    };
    const about = [html("span", { class: "code" }, order.code), open && ` · until ${deadline(order.expires_at)}`];
    const header = html("header", {},
      html("span", { class: "what" }, order.order, html("small", {}, about)),
      pill(order.ready && order.status === "reserved" ? "ready" : order.status));
    return html("li", {}, html("form", { class: "order", onsubmit: act }, header, html("ul", { class: "rows" }, rows), button));
  }

  async send(store, body) {
    try {
      const order = await post(`/stores/${store}/${this.job.path}`, body);
      tell(this.section, "good", this.job.done(order));
      this.scan.value = this.wanted = "";
      this.scan.focus({ preventScroll: true });
    } catch (failure) {
      tell(this.section, "bad", failure.message);
    }
    find(".outcome", this.section).scrollIntoView({ block: "nearest" });
    await this.refresh();
  }
}
