// An order's way: how it stands now, the stores that it came through, and what became of it.

import { get } from "../shared/api.js";
import { deadline, find, html, inWords, moment, number, pill, unitsIn } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { View } from "../shared/view.js";

const EVENTS = { partial: "the rest lapsed", confirmed: "sold", held: "held, unpaid" };
const UNFILLED = {
  out_of_stock: "Out of stock: every store was asked, and none had it all.",
  unavailable: "Undecided: a store that may have it could not be asked. The web shop can try again.",
  pending: "Undecided: the web shop is still waiting for a store.",
  rejected: "Refused: the order itself was not valid.",
};

const section = find("#way");
const form = find("form", section);

function standing(part) {
  const [gone, left] = [unitsIn(part.handed), unitsIn(part.remaining)];
  const [verb, until] = [part.ship ? "shipped" : "collected", part.expires_at ? `, until ${deadline(part.expires_at)}` : ""];
  const share = gone > 0 && left > 0 ? ` ${number(gone)} of ${number(gone + left)} ${verb}.` : "";
  const short = unitsIn(part.short) ? ` ${number(unitsIn(part.short))} short.` : "";
  const words = {
    held: `held and not paid yet${until}`,
    reserved: `${part.ready ? "ready" : "to be picked"}${part.ship ? " for shipping" : until}`,
    confirmed: verb,
    partial: "ended",
    unknown: "in doubt, since the store lost its records",
  }[part.status] ?? part.status;
  return html("p", { class: `notice ${part.status}` }, html("strong", {}, `Now at ${nameOf(part.store)}: `), `${words}.${share}${short}`);
}

const passed = (store, why) => html("li", {}, html("strong", {}, nameOf(store)), html("small", {}, why));

const lap = ({ visited, skipped, store: filledAt }, why) => [
  ...visited.filter((store) => store !== filledAt).map((store) => passed(store, why)),
  ...skipped.map((store) => passed(store, "was skipped: silent, or closed to the web")),
];

const steps = (event, names) => [
  ...lap(event, "was asked, and passed it on"),
  html("li", { class: event.what },
    html("strong", {}, nameOf(event.store)), pill(EVENTS[event.what] ?? event.what.replaceAll("_", " ")),
    inWords(event.lines, names).map((line) => html("div", {}, line)),
    html("small", {}, [moment(event.at), event.author, event.reason].filter(Boolean).join(" · "))),
];

const story = (channel, several, ...rest) => html("article", {}, several && html("h3", {}, `Web shop ${channel}`), ...rest);

function filled({ events, parts, names }) {
  const channels = [...new Set(parts.map((part) => part.channel))];
  return channels.map((channel) => story(channel, channels.length > 1,
    parts.filter((part) => part.channel === channel).map(standing),
    html("ol", { class: "story" }, events.filter((event) => event.channel === channel).flatMap((event) => steps(event, names)))));
}

function unfilled(answers, isWhole) {
  const notice = (text) => html("p", { class: "notice warn" }, text);
  if (!answers.length) {
    const known = isWhole ? "No store filled this order." : "No store that answered filled this order.";
    return [notice(`${known} Only the web shop knows whether it was out of stock or never placed, and its records are not on this machine.`)];
  }
  const placed = answers.filter((answer) => answer.reason_code !== "unknown_order");
  if (!placed.length) return [notice(`Never placed in the web shop ${answers.map((answer) => answer.channel).join(" or ")}.`)];
  return placed.map((answer) => story(answer.channel, answers.length > 1,
    notice(answer.status ? UNFILLED[answer.status] ?? `The web shop last knew it as ${answer.status}.` : "The web shop's records could not be read."),
    html("ol", { class: "story" }, lap(answer, "was asked"))));
}

const view = new View(find(".ways", section), {
  ask: () => get("/way", { order: form.elements.order.value }),
  draw: (way) => view.element.replaceChildren(...(way.parts.length ? filled(way) : unfilled(way.unfilled, !way.missing))),
});
view.mark("fresh");

form.addEventListener("submit", (event) => {
  event.preventDefault();
  view.element.replaceChildren();
  view.restart();
});
