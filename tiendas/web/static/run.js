// One run: its graph, each store's part in a step, and its log.

import { get, post } from "./api.js";
import { find, html, moment, onChange, pill, svg, tell } from "./dom.js";
import { inPairs, nameOf, took } from "./job-words.js";

const MAX_LINES = 2000;
const MAX_STEPS = 300;
const card = find("#run");
const graph = find("#graph");
const log = find("#log");
let open = {};
let drawn = [];

function member(each) {
  const said = each.message || inPairs(each.outputs);
  return html("li", { class: each.status, title: said },
    html("span", {}, nameOf(each.store), each.attempt > 0 && ` · attempt ${each.attempt}`),
    each.status === "running"
      ? html("progress", { value: each.progress, "aria-label": `Progress at ${nameOf(each.store)}` })
      : html("span", { class: "word" }, each.state || each.status));
}

const node = (step) => html("article", { class: `node ${step.status}`, "data-step": step.name },
  html("header", {}, html("strong", {}, step.name), pill(step.status)),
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
  const left = run.steps.length > MAX_STEPS && `Only the first ${MAX_STEPS} steps are drawn.`;
  tell(card, run.status, ...[run.message || left].filter(Boolean));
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

export async function followRun(id) {
  if (id !== open.id) {
    open = { id, cursor: 0 };
    log.replaceChildren();
    card.hidden = true;
    find("#no-run").hidden = Boolean(id);
  }
  const mine = open;
  if (!id || mine.isAsking) return;
  mine.isAsking = true;
  try {
    const path = `/runs/${encodeURIComponent(id)}`;
    const run = await get(path);
    if (mine !== open) return;
    card.hidden = false;
    drawRun(run);
    for (let page = { more: true }; page.more && mine === open; mine.cursor = page.cursor) {
      page = await get(`${path}/events`, { after: mine.cursor });
      if (mine === open) extendLog(page.events);
    }
  } finally {
    mine.isAsking = false;
  }
}

find("[name=cancel]", card).addEventListener("click", () => {
  if (!confirm(`Cancel run ${open.id}? Its running jobs are killed.`)) return;
  post(`/runs/${open.id}/cancel`).then(() => followRun(open.id)).catch((failure) => tell(card, "bad", failure.message));
});
new ResizeObserver(drawLinks).observe(graph);
