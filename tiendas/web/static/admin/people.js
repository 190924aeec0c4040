// Users and groups, and the dialog that edits either.

import { get } from "../shared/api.js";
import { choice, find, html, keyedList, tell } from "../shared/dom.js";
import { user as me } from "../shared/session.js";
import { nameOf, storeName, stores } from "../shared/stores.js";
import { View } from "../shared/view.js";
import { Writer } from "../shared/writer.js";

const card = find("#people");
const dialog = find("#person");
const form = find("form", dialog);
const [drawUsers, drawGroups] = ["#users", "#groups"].map((list) => keyedList(find(list)));
let directory, edited;

function answered({ password, missing }, { done }) {
  dialog.close();
  const secret = password && [" The password, shown only now:", html("span", { class: "code secret" }, password)];
  tell(card, missing ? "warn" : "good", done, missing && ` ${missing}`, secret);
}

const writer = new Writer(card, { answered, after: () => view.refresh() });
const editor = new Writer(dialog, { answered, gaveUp: () => dialog.close(), after: () => view.refresh() });
if (editor.isBusy) dialog.showModal();

function inWords(grant) {
  const [kind, store] = grant.split(":");
  return store ? `${kind} at ${nameOf(Number(store))}` : kind;
}

function row(kind, it) {
  const { name, revision, grants, groups = [] } = it;
  const button = (label, onclick) => html("button", { "aria-label": `${label}: ${name}`, onclick }, label);
  const remove = { path: `/${kind}s/remove`, body: { name, revision }, what: `remove ${name}`, done: `${name} is removed.`, ask: `Remove the ${kind} ${name}?` };
  const renew = {
    path: "/users", body: { name, revision, grants, groups, random_password: true },
    what: `give ${name} a new password`, done: `${name} has a new password.`, ask: `Give ${name} a new password? That logs them out everywhere.`,
  };
  const rights = [...groups.map((group) => `in ${group}`), ...grants.map(inWords), it.can_log_in === false && "no password"].filter(Boolean);
  const isMe = kind === "user" && name === me;
  return html("li", {},
    html("div", {}, html("strong", {}, name), isMe && " (you)", html("small", {}, rights.join(" · ") || "No rights")),
    html("div", { class: "buttons" },
      button("Edit", () => edit(kind, it)),
      kind === "user" && !isMe && button("New password", () => writer.send(renew)),
      !isMe && button("Remove", () => writer.send(remove))));
}

const view = new View(find(".directory", card), {
  everyMs: 3000,
  ask: () => get("/users"),
  draw(answer) {
    directory = answer;
    drawUsers(answer.users, (it) => row("user", it));
    drawGroups(answer.groups, (it) => row("group", it));
  },
});
view.refresh();

function grantFields({ name, allows, by_store }, held) {
  const isSomewhere = held.some((grant) => grant.split(":")[0] === name);
  const places = [[name, "Every store"], ...stores.map((store) => [`${name}:${store.id}`, storeName(store)])];
  return [
    html("label", { class: "check" }, html("input", { type: "checkbox", name: "kind", value: name, checked: isSomewhere }), html("span", {}, html("strong", {}, name), `: ${allows}`)),
    by_store && html("div", { class: "choices", role: "group", "aria-label": `Where: ${name}` }, places.map(([grant, text]) => choice("checkbox", "place", grant, held.includes(grant), text))),
  ].filter(Boolean);
}

function edit(kind, it = { grants: [], groups: [] }) {
  if (editor.isBusy) return dialog.showModal();
  edited = { kind, ...it };
  find("h2", dialog).textContent = it.name ? `Edit ${it.name}` : `New ${kind}`;
  Object.assign(form.elements.title, { value: it.name ?? "", readOnly: Boolean(it.name) });
  Object.assign(form.elements.password, { value: "", placeholder: it.name ? "Stays as it is" : "A random one" });
  for (const part of dialog.querySelectorAll("[data-user]")) part.hidden = kind !== "user";
  find("#memberships").hidden ||= !directory.groups.length;
  find("#memberships .choices").replaceChildren(...directory.groups.map(({ name }) => choice("checkbox", "group", name, it.groups?.includes(name), name)));
  find("#grants").replaceChildren(...directory.grants.flatMap((grant) => grantFields(grant, it.grants)));
  tell(dialog);
  dialog.showModal();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [data, { kind, revision }] = [new FormData(form), edited];
  const chosen = directory.grants.filter(({ name }) => data.getAll("kind").includes(name))
    .map(({ name, by_store }) => [name, by_store ? data.getAll("place").filter((grant) => grant.split(":")[0] === name) : [name]]);
  const [nowhere] = chosen.find(([, grants]) => !grants.length) ?? [];
  if (nowhere) return tell(dialog, "warn", `Choose the stores for ${nowhere}.`);
  const name = data.get("title").trim();
  const password = data.get("password") || null;
  const own = kind === "user" && { groups: data.getAll("group"), password, random_password: !revision && !password };
  editor.send({ path: `/${kind}s`, body: { name, revision, grants: chosen.flatMap(([, grants]) => grants), ...own }, what: `save ${name}`, done: `${name} is saved.` });
});
form.elements.close.addEventListener("click", () => dialog.close());
for (const kind of ["user", "group"]) find(`[name=add-${kind}]`).addEventListener("click", () => directory && edit(kind));
