// The form for a new run or schedule. Each step opens once the one before it has an answer.

import { get, newRef, post } from "./api.js";
import { find, html, tell } from "./dom.js";
import { field, nameOf, timeFields, valuesIn, whenIn } from "./job-words.js";

const form = find("#new");
const button = find(".primary", form);
let offers, offer;
let ref = newRef();

const chosen = (name) => new FormData(form).getAll(name);
const choice = (type, name, value, checked, ...words) =>
  html("label", {}, html("input", { type, name, value, checked }), html("span", {}, ...words));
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

export async function openForm() {
  if (chosen("group").length) return; // what was filled in stays
  try {
    const found = await get("/jobs");
    offers = found.offers;
    Object.assign(find("#problems"), { hidden: !found.problems.length, textContent: found.problems.join("\n") });
  } catch (failure) {
    return tell(form, "bad", failure.message);
  }
  const groups = [...new Set(offers.map((each) => each.group))];
  fill("#groups", groups.length ? groups.map((group) => choice("radio", "group", group, groups.length === 1, group)) : [remark("There is no job that you may run.")]);
  chooseGroup();
}

form.addEventListener("change", ({ target }) => {
  ({ group: chooseGroup, offer: chooseOffer, store: chooseStores, when: chooseWhen })[target.name]?.();
});
form.addEventListener("input", () => {
  ref = newRef();
  tell(form);
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const work = { kind: offer.kind, name: offer.name, on: chosen("store").map(Number), arguments: valuesIn(form) };
  const isNow = chosen("when")[0] === "now";
  button.disabled = true;
  tell(form);
  try {
    const [made] = await (isNow ? post("/runs", { ref, ...work }) : post("/schedules", { ref, tasks: [work], when: whenIn(form) }));
    ref = newRef();
    location.hash = isNow ? `runs/${made.id}` : "schedules";
  } catch (failure) {
    tell(form, "bad", failure.message, failure.inDoubt && " Try again: it will not start twice.");
  }
  chooseStores();
});
