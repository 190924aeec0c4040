// The one way to show what the stores say, and to say so when they could not be asked.

import { asFailure } from "./api.js";
import { find, html } from "./dom.js";

const LATE_MS = 6000;
const TONES = ["bad", "warn"];
const alerts = new Map();

/** The banner, which stays in view, shows the worst thing that is wrong. */
export function raise(key, tone, text) {
  if (text) alerts.set(key, { tone, text });
  else alerts.delete(key);
  const [worst] = TONES.flatMap((each) => [...alerts.values()].filter((alert) => alert.tone === each));
  const banner = find("#banner");
  if (banner.textContent !== (worst?.text ?? "")) Object.assign(banner, { className: `notice ${worst?.tone}`, textContent: worst?.text ?? "", hidden: !worst });
}

export class View {
  /**
   * `ask()` reads and `draw(answer)` shows it in `element`, whose `data-state` is `loading`,
   * `fresh`, `partial` (the answer's `missing` says what it lacks) or `stale`. With `everyMs` it
   * asks again while it is on the screen.
   */
  constructor(element, { ask, draw, everyMs }) {
    Object.assign(this, { element, ask, draw, everyMs, turn: 0, waiting: 0 });
    this.note = html("p", { class: "trouble", hidden: true });
    element.before(this.note);
    this.mark("loading");
    if (everyMs) setInterval(() => this.tick(), everyMs);
    if (everyMs) document.addEventListener("visibilitychange", () => this.tick());
  }

  tick() {
    if (this.element.parentElement.closest("[hidden]")) raise(this);
    else if (!document.hidden && !this.waiting) this.refresh();
  }

  /** For a new question, which what is on the screen does not answer. */
  restart() {
    this.mark("loading");
    return this.refresh();
  }

  /** A slow answer never overwrites the answer to a later question. */
  async refresh() {
    const turn = ++this.turn;
    const late = this.everyMs && setTimeout(() => turn === this.turn && this.mark("stale", "The console is not answering."), LATE_MS);
    this.waiting += 1;
    try {
      const answer = await this.ask();
      if (turn !== this.turn) return;
      this.mark(answer?.missing ? "partial" : "fresh", answer?.missing);
      this.draw(answer);
    } catch (error) {
      if (asFailure(error) && turn === this.turn) this.mark("stale", error.message);
    } finally {
      this.waiting -= 1;
      clearTimeout(late);
    }
  }

  get state() {
    return this.element.dataset.state;
  }

  mark(state, why = "") {
    this.element.dataset.state = state;
    const text = state === "stale" && this.element.textContent.trim() ? `${why} What you see is out of date.` : why;
    Object.assign(this.note, { hidden: !text, textContent: text });
    if (this.everyMs) raise(this, "bad", state === "stale" && text);
  }
}
