// Chooses the screen from the address, and keeps it up to date.

import { hasToken, json, keepToken, learnService, service, shareToken } from "./client.js";
import { $, cell, element, fill, isolated, prose, showTrouble, sleep, write } from "./dom.js";
import { count, score } from "./figures.js";
import { connectForm } from "./form.js";
import { connectFurther } from "./further.js";
import { connectPredicting } from "./predict.js";
import { openStudy, refreshStudy } from "./study.js";

const POLL_MILLISECONDS = 700;
const OTHER_TAB_MILLISECONDS = 300;
let visit = 0;
let shownScreen = null;

function show(screen) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== screen;
  if (screen && screen !== shownScreen) $(screen).querySelector("[tabindex='-1'], input").focus();
  shownScreen = screen;
}

async function refreshHome() {
  const studies = (await json("studies")).reverse();
  $("no-studies").hidden = studies.length > 0;
  $("some-studies").hidden = studies.length === 0;
  fill($("studies"), studies.map(studyRow));
}

function studyRow({ study, state, trials, metric, validation, test }) {
  return [
    cell("", element("a", { href: `#${new URLSearchParams({ study })}` }, isolated(study))),
    cell("", element("span", { className: `state ${state}` }, state)),
    cell("number minor", count(trials)),
    cell("minor", metric ?? ""),
    cell("number minor", score(validation)),
    cell("number", score(test)),
  ];
}

function askForToken() {
  write($("token-error"), hasToken() ? "That token is not this service's. Copy the whole of it." : "");
  show("sign-in");
}

async function refresh(name) {
  if (!service.limits) await learnService();
  await (name ? refreshStudy(name) : refreshHome());
}

/** Polls until the address changes. */
async function follow(name, own) {
  let trouble = "";
  while (own === visit) {
    const error = await refresh(name).catch((caught) => caught);
    if (own !== visit) return;
    if (error?.status === 401) return askForToken();
    const isGone = error?.status === 404;
    if (isGone) write($("gone-reason"), ...prose(error.message));
    if (isGone || !error) show(isGone ? "gone" : name ? "study" : "home");
    const latest = error && !isGone ? error.message : "";
    if (latest !== trouble) showTrouble((trouble = latest));
    await sleep(POLL_MILLISECONDS);
  }
}

async function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("token")) {
    keepToken(address.get("token"));
    history.replaceState(null, "", location.pathname);
  }
  const own = ++visit;
  const name = address.get("study");
  document.title = name ? `${name} · bpsearch` : "bpsearch";
  show(null);
  showTrouble("");
  openStudy(name);
  if (hasToken()) return follow(name, own);
  await sleep(OTHER_TAB_MILLISECONDS);
  if (own === visit) askForToken();
}

$("token-form").onsubmit = (event) => {
  event.preventDefault();
  keepToken($("token").value.trim());
  route();
};
$("dismiss").onclick = () => showTrouble("");
connectForm();
connectPredicting();
connectFurther();
addEventListener("hashchange", route);
route();
shareToken(route);
