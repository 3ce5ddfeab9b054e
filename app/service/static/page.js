// Chooses the screen from the address, and keeps it up to date.

import { hasToken, json, keepToken } from "./client.js";
import { $, cell, count, element, fill, score, write } from "./dom.js";
import { connectForm } from "./form.js";
import { openStudy, refreshStudy } from "./study.js";

const POLL_MILLISECONDS = 700;
let visit = 0;

function show(screen) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== screen;
}

async function refreshHome() {
  const studies = (await json("studies")).reverse();
  $("no-studies").hidden = studies.length > 0;
  $("some-studies").hidden = studies.length === 0;
  fill($("studies"), studies.map(({ study, state, trials, metric, validation, test }) => [
    cell("", element("a", { href: `#${new URLSearchParams({ study })}` }, study)),
    cell("", element("span", { className: `state ${state}` }, state)),
    cell("number", count(trials)),
    cell("", metric ?? ""),
    cell("number", score(validation)),
    cell("number", score(test)),
  ]));
}

function askForToken() {
  show("sign-in");
  write("token-error", hasToken() ? "That token is not this service's." : "");
  $("token").focus();
}

async function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("token")) {
    keepToken(address.get("token"));
    history.replaceState(null, "", location.pathname);
  }
  const [own, name] = [++visit, address.get("study")];
  const screen = name ? "study" : "home";
  document.title = name ? `${name} · bpsearch` : "bpsearch";
  show(null);
  openStudy(name);
  if (!hasToken()) return askForToken();
  for (let arrived = false; own === visit; await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS))) {
    const error = await (name ? refreshStudy(name) : refreshHome()).catch((error) => error);
    if (own !== visit) return;
    if (error?.status === 401) return askForToken();
    write("trouble", error?.message ?? "");
    if (error || arrived) continue;
    arrived = true;
    show(screen);
    $(screen).querySelector("h1").focus();
  }
}

$("token-form").onsubmit = (event) => {
  event.preventDefault();
  keepToken($("token").value.trim());
  route();
};
connectForm();
addEventListener("hashchange", route);
route();
