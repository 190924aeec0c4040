// A code with which a new machine joins the chain.

import { find, html, offer, tell } from "../shared/dom.js";
import { asChoices, onStores, stores } from "../shared/stores.js";
import { Writer } from "../shared/writer.js";

const form = find("#invite");
const { kind, title, address, store } = form.elements;

function showFields() {
  for (const label of form.querySelectorAll("[data-kind]")) label.hidden = label.control.disabled = label.dataset.kind !== kind.value;
}

const writer = new Writer(form, {
  answered({ code }) {
    title.value = address.value = "";
    tell(form, "good", "Run this on the new machine within 15 minutes. It works once, and is shown only now:",
      html("span", { class: "code secret" }, `tiendas join ${code} --config config`));
  },
});

form.addEventListener("change", showFields);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const bodies = { store: { name: title.value, address: address.value }, machine: { store: Number(store.value) }, web: {} };
  const ask = kind.value === "store" && `Add ${title.value} to the chain? A store can be retired later, but never deleted.`;
  writer.send({ path: "/invitations", body: { kind: kind.value, ...bodies[kind.value] }, what: "make an invitation", ask });
});
onStores(() => offer(store, asChoices(stores)));
showFields();
