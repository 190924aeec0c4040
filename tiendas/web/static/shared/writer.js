// The one way to write. A press sends what the screen showed, once. If the answer is lost, the
// section locks until that very request has been repeated, even after a reload.

import { asFailure, post } from "./api.js";
import { SETTLE_MS, html, settle, tell } from "./dom.js";
import { keep, recall } from "./session.js";

const REF_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/** A write's key, short enough to copy from a receipt. */
export const newRef = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => REF_DIGITS[byte % 32]).join("");

export class Writer {
  /**
   * `section` has an `.outcome`, and its controls in fieldsets of the class `controls`.
   * `answered(answer, write)` tells how it went. `after()` redraws, whether the write was carried
   * out, refused or given up; `refused(failure)` and `gaveUp()` come before it.
   * `aged(body, seconds)` gives the fields that change while a write waits to be repeated.
   */
  constructor(section, hooks) {
    this.section = section;
    this.hooks = hooks;
    this.done = Promise.resolve();
    this.refusedAt = -Infinity;
    this.open(section.id);
  }

  /** Each store's work has a key of its own. */
  open(key) {
    this.key = `unanswered ${key}`;
    this.write = recall(this.key);
    if (this.write) this.warnOfDoubt();
    else tell(this.section);
    this.lock();
  }

  get isBusy() {
    return Boolean(this.write || this.isSending);
  }

  /** `write` has the `path`, the `body` and `what` it does, in words. The rest is for `answered`. */
  send(write) {
    // The second of two quick keys was meant for the screen as it was before the refusal.
    if (performance.now() - this.refusedAt < SETTLE_MS) return;
    if (this.isBusy || (write.ask && !confirm(write.ask))) return;
    this.write = { ...write, body: { ref: newRef(), ...write.body }, at: Date.now() };
    this.done = this.attempt();
  }

  retry() {
    if (this.write && !this.isSending) this.done = this.attempt();
  }

  async attempt() {
    const { write, hooks } = this;
    const isRepeat = write.wasSent;
    write.wasSent = this.isSending = true;
    this.lock();
    tell(this.section);
    try {
      const aged = hooks.aged?.(write.body, Math.max(0, Date.now() - write.at) / 1000);
      const answer = await post(write.path, { ...write.body, ...aged });
      this.write = null;
      hooks.answered?.(answer, write);
      if (answer.replayed && !isRepeat) tell(this.section, "warn", `Another tab had sent this already, so it was not done again: ${write.what}.`);
    } catch (error) {
      const failure = asFailure(error);
      // Only the store's own refusal settles the doubt about an earlier try.
      if (failure.inDoubt || (isRepeat && failure.status !== 409)) this.warnOfDoubt(failure.message);
      else {
        this.write = null;
        tell(this.section, "bad", failure.message);
        this.refusedAt = performance.now();
        hooks.refused?.(failure, write);
      }
    }
    await this.finish();
  }

  async finish() {
    settle(); // a dialog may have closed, which puts another button under the pointer
    this.lock();
    if (!this.write) await this.hooks.after?.();
    this.isSending = false;
    this.lock();
    settle();
  }

  giveUp() {
    if (!confirm("This may have gone through already. Leave it without finding out?")) return;
    this.write = null;
    tell(this.section);
    this.hooks.gaveUp?.();
    this.done = this.finish();
  }

  lock() {
    keep(this.key, this.write?.body.password ? null : this.write); // a password is never stored
    this.section.ariaBusy = this.isSending ? "true" : null;
    for (const controls of this.section.querySelectorAll("fieldset.controls")) controls.disabled = this.isBusy;
    // The answer belongs to the store that the page was at.
    for (const chooser of document.querySelectorAll("#store")) chooser.disabled = Boolean(this.isSending);
  }

  warnOfDoubt(why) {
    tell(this.section, "warn", why && `${why} `, `It is not known yet whether this went through: ${this.write.what}. Trying again cannot count twice.`,
      html("span", { class: "choice" },
        html("button", { type: "button", class: "primary", onclick: () => this.retry() }, "Try again"),
        html("button", { type: "button", class: "quiet", onclick: () => this.giveUp() }, "Give up")));
  }
}
