// Draws the ring: a node for each store, and moving dots where orders are being delegated.

import { compact, find, number, onChange, svg } from "../shared/dom.js";
import { storeName } from "../shared/stores.js";

const MOST_NAMED = 10; // more stores than this leave no room for names and rates
const MOST_NAME_CHARS = 12;
const MOST_NUMBERED = 70;

const layers = { links: svg("g"), flows: svg("g"), rates: svg("g"), nodes: svg("g"), centre: svg("g") };
const flows = new Map(); // kept between drawings, so that the dots do not jump
find("#ring").append(...Object.values(layers));

class Layout {
  constructor(count) {
    this.count = count;
    this.named = count <= MOST_NAMED;
    this.radius = this.named ? 186 : 232;
    this.size = Math.min(30, (this.radius * Math.PI * 0.66) / count);
  }

  point(place, radius = this.radius) {
    const angle = (2 * Math.PI * (place - (this.named ? 0.5 : 0))) / this.count;
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  }

  /** Neighbours are joined along the ring. An order that skips a store cuts across it. */
  way(from, to) {
    const steps = (to - from + this.count) % this.count;
    const [start, end] = [this.point(from), this.point(to)];
    if (steps === 1) {
      const path = `M${start} A${this.radius},${this.radius} 0 0 1 ${end}`;
      return { path, middle: this.point(from + 0.5, this.radius + 32) };
    }
    // It bends round the figures in the centre, on the side of the stores that it skips.
    const clear = this.radius * (this.named ? 0.62 : Math.max(0.5, 0.86 - steps / this.count));
    const middle = this.point(from + steps / 2, clear);
    const pull = middle.map((at, axis) => 2 * at - (start[axis] + end[axis]) / 2);
    return { path: `M${start} Q${pull} ${end}`, middle };
  }
}

function node(store, place, layout) {
  const [x, y] = layout.point(place);
  const letters = [...storeName(store)];
  const name = letters.length > MOST_NAME_CHARS ? `${letters.slice(0, MOST_NAME_CHARS - 1).join("")}…` : storeName(store);
  const size = layout.size;
  // Above or below, and pushed outwards, so that the ring does not run through it.
  const side = Math.abs(x) < layout.radius * 0.75 ? "" : x < 0 ? "left" : "right";
  const label = { class: `name ${side}`, x: side ? -Math.sign(x) * Math.max(6, name.length * 10 - 90) : 0, y: (y < 1 ? -1 : 1) * (size + 23) };
  const id = svg("text", { class: "id" }, String(store.id));
  id.style.fontSize = `${Math.min(20, size * (store.id > 99 ? 0.75 : 1.1))}px`;
  return svg("g", { class: `node ${store.state}`, transform: `translate(${x} ${y})`, "data-store": store.id },
    svg("title", {}, `${storeName(store)}: ${store.state}`),
    svg("circle", { class: "halo", r: size * 1.25 }),
    svg("circle", { class: "body", r: size }),
    layout.count <= MOST_NUMBERED && id,
    layout.named && svg("text", label, name));
}

const drawStores = onChange((stores) => {
  const layout = new Layout(stores.length);
  layers.nodes.replaceChildren(...stores.map((store, place) => node(store, place, layout)));
  layers.links.replaceChildren(...stores.map((store, place) => {
    const next = (place + 1) % stores.length;
    const whole = store.state === "up" && stores[next].state === "up";
    return next === place
      ? svg("circle", { class: "link broken", r: layout.radius })
      : svg("path", { class: whole ? "link" : "link broken", d: layout.way(place, next).path });
  }));
});

function drawFlows(stores) {
  const layout = new Layout(stores.length);
  const places = new Map(stores.map((store, place) => [String(store.id), place]));
  const stale = new Set(flows.keys());
  layers.rates.replaceChildren();
  stores.forEach((store, place) => {
    for (const [to, perS] of Object.entries(store.delegated_per_s)) {
      if (!places.has(to)) continue;
      const key = `${store.id}-${to}`;
      const { path, middle: [x, y] } = layout.way(place, places.get(to));
      if (!stale.delete(key)) flows.set(key, layers.flows.appendChild(svg("path", { class: "flow", "data-way": key })));
      flows.get(key).setAttribute("d", path);
      flows.get(key).setAttribute("stroke-width", Math.min(layout.named ? 9 : 6, 4 + Math.log10(1 + perS)));
      if (layout.named) layers.rates.append(svg("text", { class: "rate", x, y }, `${compact(perS)}/s`));
    }
  });
  for (const key of stale) {
    flows.get(key).remove();
    flows.delete(key);
  }
}

const passedOn = (store) => Object.values(store.delegated_per_s).reduce((sum, rate) => sum + rate, 0);

export function drawRing(stores) {
  drawStores(stores.map(({ id, name, state }) => ({ id, name, state })));
  drawFlows(stores);
  const up = stores.filter((store) => store.state === "up").length;
  const passed = stores.reduce((sum, store) => sum + passedOn(store), 0);
  layers.centre.replaceChildren(
    svg("text", { class: "headline", y: -22 }, `${up} of ${stores.length}`),
    svg("text", { class: "caption", y: 13 }, "stores up"),
    svg("text", { class: "caption", y: 36 }, passed ? `${number(Math.ceil(passed))} passed on/s` : "nothing passed on"));
}
