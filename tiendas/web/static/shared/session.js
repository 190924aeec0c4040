// Who the page is open for, and what a tab keeps for them across a reload.

import { find } from "./dom.js";

export const user = find("meta[name=user]").content;
const token = find("meta[name=csrf]");

if (sessionStorage.getItem("user") !== user) sessionStorage.clear();
sessionStorage.setItem("user", user);

export const csrf = () => token.content;
export const recall = (key) => JSON.parse(sessionStorage.getItem(key));

export function keep(key, value) {
  if (value) sessionStorage.setItem(key, JSON.stringify(value));
  else sessionStorage.removeItem(key);
}

let isLoggingOut = false;

export function logInAgain() {
  if (isLoggingOut) return; // a read that was under way must not leave this page to the next user
  location.assign(`/login?${new URLSearchParams({ next: location.pathname })}${location.hash}`);
}

/** After a login in another tab. The same user carries on; anyone else gets a page of their own. */
export function adopt(session) {
  if (session.user === user) token.content = session.csrf;
  else location.reload();
  return session.user === user;
}

find("form.who").addEventListener("submit", (event) => {
  const inDoubt = Object.keys(sessionStorage).some((key) => key.startsWith("unanswered "));
  isLoggingOut = !inDoubt || confirm("It is not known yet whether something that you sent went through. Log out all the same?");
  if (isLoggingOut) sessionStorage.clear();
  else event.preventDefault();
});
