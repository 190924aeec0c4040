// The form for a new run or schedule. Each step opens once the one before it has an answer.

import { get } from "../shared/api.js";
import { choice, find, html, tell } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { View } from "../shared/view.js";
import { Writer } from "../shared/writer.js";
import { timeFields, whenIn } from "./when.js";
import { field, valuesIn } from "./words.js";

const form = find("#new");
const button = find(".controls > .primary", form);
let offers, offer;

const chosen = (name) => new FormData(form).getAll(name);
const remark = (text) => html("p", { class: "hint" }, text);

function fill(id, children) {
  find(id).replaceChildren(...(children ?? []));
  find(id).closest("fieldset").disabled = !children;
}

function chooseGroup() {
  const [group] = chosen("group");
  const members = offers.filter((each) => each.group === group);
  fill("#offers", group && members.map((each) =>
    choice("radio", "offer", offers.indexOf(each), members.length === 1, each.name, html("small", {}, each.help))));
  chooseOffer();
}

function chooseOffer() {
  offer = offers[chosen("offer")[0]];
  fill("#places", offer && (offer.kind === "flow"
    ? [remark(`The flow runs at ${offer.stores.map(nameOf).join(", ") || "its home"}.`)]
    : offer.stores.map((id) => choice("checkbox", "store", id, offer.stores.length === 1, nameOf(id)))));
  fill("#values", offer && (offer.params.length ? offer.params.map((param) => field(param)) : [remark("It takes none.")]));
  chooseStores();
}

function chooseStores() {
  button.disabled = !(offer?.kind === "flow" || chosen("store").length);
  for (const id of ["#values", "#whens"]) find(id).closest("fieldset").disabled = button.disabled;
}

function chooseWhen() {
  const [when] = chosen("when");
  find("#timing").replaceChildren(...(when === "now" ? [] : timeFields(when)));
  button.textContent = when === "now" ? "Run now" : "Add schedule";
}

const view = new View(find(".steps", form), {
  ask: async () => {
    const found = await get("/jobs");
    return { ...found, missing: found.problems.join("\n") };
  },
  draw(found) {
    offers = found.offers;
    const groups = [...new Set(offers.map((each) => each.group))];
    const none = remark(found.missing ? "No job could be listed." : "There is no job that you may run.");
    fill("#groups", groups.length ? groups.map((group) => choice("radio", "group", group, groups.length === 1, group)) : [none]);
    chooseGroup();
  },
});

/** What was filled in stays. */
export const openForm = () => chosen("group").length || view.refresh();

const writer = new Writer(form, {
  answered: ([made], { path }) => (location.hash = path === "/runs" ? `runs/${made.id}` : "schedules"),
});

form.addEventListener("change", ({ target }) => {
  ({ group: chooseGroup, offer: chooseOffer, store: chooseStores, when: chooseWhen })[target.name]?.();
});
form.addEventListener("input", () => tell(form));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const work = { kind: offer.kind, name: offer.name, on: chosen("store").map(Number), arguments: valuesIn(form) };
  writer.send(chosen("when")[0] === "now"
    ? { path: "/runs", body: work, what: `run ${offer.name}` }
    : { path: "/schedules", body: { tasks: [work], when: whenIn(form) }, what: `schedule ${offer.name}` });
});
