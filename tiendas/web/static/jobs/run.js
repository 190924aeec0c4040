// One run: its graph, each store's part in a step, and its log.

import { get } from "../shared/api.js";
import { find, html, moment, onChange, pill, svg, tell } from "../shared/dom.js";
import { nameOf } from "../shared/stores.js";
import { View } from "../shared/view.js";
import { Writer } from "../shared/writer.js";
import { results } from "./results.js";
import { inPairs, took } from "./words.js";

const MAX_LINES = 2000;
const MAX_STEPS = 300;
const card = find("#run");
const graph = find("#graph");
const log = find("#log");
let open = {};
let drawn = [];

function member(each) {
  return html("li", { class: each.status },
    html("span", {}, nameOf(each.store), each.attempt > 1 && ` · attempt ${each.attempt}`),
    each.status === "running"
      ? html("progress", { value: each.progress, "aria-label": `Progress at ${nameOf(each.store)}` })
      : html("span", { class: "word" }, each.state || each.status),
    each.message && html("small", {}, each.message));
}

const statusOf = (step) => (step.members.some((each) => each.status === "cancelling") ? "cancelling" : step.status);

const node = (step) => html("article", { class: `node ${statusOf(step)}`, "data-step": step.name },
  html("header", {}, html("strong", {}, step.name), pill(statusOf(step))),
  step.message && !step.members.some((each) => each.message) && html("small", {}, step.message),
  html("small", {}, [step.job !== step.name && step.job, took(step)].filter(Boolean).join(" · ")),
  step.after.some((link) => link.label) && html("small", {}, `after ${step.after.map((link) => [link.step, link.label].filter(Boolean).join("#")).join(step.join === "any" ? " or " : " and ")}`),
  html("ul", {}, step.members.map(member)));

/** Steps come with their parents first. Each goes one row below its lowest parent. */
function drawGraph(steps) {
  const depths = new Map(), rows = [];
  for (const step of steps) {
    const depth = Math.max(0, ...step.after.map((link) => depths.get(link.step) + 1));
    depths.set(step.name, depth);
    (rows[depth] ??= []).push(node(step));
  }
  graph.replaceChildren(svg("svg", { "aria-hidden": "true" }), ...rows.map((row) => html("div", { class: "rank" }, row)));
  drawn = steps;
  drawLinks();
}

function drawLinks() {
  const nodes = new Map([...graph.querySelectorAll(".node")].map((each) => [each.dataset.step, each]));
  const middle = (box) => box.offsetLeft + box.offsetWidth / 2;
  find("svg", graph)?.replaceChildren(...drawn.flatMap((step) => step.after.map((link) => {
    const [from, to] = [nodes.get(link.step), nodes.get(step.name)];
    const [x, y, endX, endY] = [middle(from), from.offsetTop + from.offsetHeight, middle(to), to.offsetTop];
    return svg("path", { class: step.status, d: `M${x} ${y}C${x} ${y + 20} ${endX} ${endY - 20} ${endX} ${endY}` });
  })));
}

const drawRun = onChange((run) => {
  find("h2", card).replaceChildren(run.name, " ", pill(run.status));
  find(".about", card).textContent = [`Run ${run.id}`, `by ${run.author}`, moment(run.started_at), took(run), inPairs(run.arguments)].filter(Boolean).join(" · ");
  find("[name=cancel]", card).hidden = Boolean(run.ended_at);
  const unreached = run.stopping.length > 0 && `The cancel has not reached ${run.stopping.map(nameOf).join(", ")} yet, so the job may still be running there.`;
  const left = run.steps.length > MAX_STEPS && `Only the first ${MAX_STEPS} steps are drawn.`;
  find(".remarks", card).replaceChildren(...[run.message, unreached, left].filter(Boolean).map((text) => html("p", { class: `notice ${run.status}` }, text)));
  find("#results").replaceChildren(...results(run));
  drawGraph(run.steps.slice(0, MAX_STEPS));
});

function line(event) {
  const words = event.kind === "log" ? [] : [event.kind.replace("_", " "), event.state || event.status];
  const where = [event.step, event.store !== null && nameOf(event.store)].filter(Boolean).join(" · ");
  const data = event.kind === "data" ? inPairs(event.data) : event.kind === "progress" && `${Math.round(100 * event.data.progress)}%`;
  return html("li", { class: event.kind === "log" ? "said" : event.status ?? "" },
    html("time", {}, new Date(event.at).toLocaleTimeString(undefined, { hourCycle: "h23" })), html("span", { class: "where" }, where),
    html("span", {}, [...words, data, event.text].filter(Boolean).join("  ")));
}

function extendLog(events) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  log.append(...events.filter((event) => !event.kind.startsWith("step_")).map(line));
  while (log.childElementCount > MAX_LINES) log.firstElementChild.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** The run, and as much of its log as follows what is shown. */
async function read({ id, cursor }) {
  const path = `/runs/${encodeURIComponent(id)}`;
  const [run, events] = [await get(path), []];
  for (let page = { more: true }; page.more; cursor = page.cursor) {
    page = await get(`${path}/events`, { after: cursor });
    events.push(...page.events);
    events.splice(0, events.length - MAX_LINES);
  }
  return { run, events, cursor };
}

const view = new View(find(".whole", card), {
  everyMs: 1000,
  ask: () => read(open),
  draw({ run, events, cursor }) {
    open.cursor = cursor;
    view.element.hidden = false;
    drawRun(run);
    extendLog(events);
  },
});

const writer = new Writer(card, {
  answered: (run) => !["cancelled", "cancelling"].includes(run.status) && run.ended_at && tell(card, "warn", `Run ${run.id} had ended already.`),
  after: () => view.refresh(),
});

export function followRun(id) {
  card.hidden = !id;
  find("#no-run").hidden = Boolean(id);
  if (!id || id === open.id) return;
  open = { id, cursor: 0 };
  log.replaceChildren();
  view.element.hidden = true;
  if (!writer.isBusy) tell(card);
  view.restart();
}

find("[name=cancel]", card).addEventListener("click", () =>
  writer.send({ path: `/runs/${open.id}/cancel`, what: `cancel run ${open.id}`, ask: `Cancel run ${open.id}? Its running jobs are killed.` }));
new ResizeObserver(drawLinks).observe(graph);
