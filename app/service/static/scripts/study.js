// One study: its data, its progress, its models and its report. Controls keep their places, and are only disabled.

import { drawChart } from "./chart.js";
import { call, json, post, save, service, studyPath } from "./client.js";
import { $, action, cell, element, fill, isolated, listed, prose, showTrouble, write } from "./dom.js";
import { count, describeSplit, score, seconds } from "./figures.js";
import { clearFurther, showFurther } from "./further.js";
import { clearPredicting, showPredicting } from "./predict.js";

const WAITING = { queued: "Waiting for its turn.", running: "Training the first networks…" };
const FORMAT_NAMES = { onnx: "ONNX", c: "C" };

/** What has been fetched for the study on the screen. An answer that finds it replaced has come too late. */
let view = {};

export function openStudy(name) {
  view = {};
  clearPredicting();
  clearFurther();
  hideReport();
  $("picks").replaceChildren();
  if (!name) return;
  const path = studyPath(name);
  $("cancel").onclick = action(() => post(`${path}/cancel`));
  $("save-report").onclick = action(async () => save(await call(`${path}/report`)));
  $("delete").onclick = action(async () => {
    if (!confirm(`Delete ${name}, with its trials and models? This cannot be undone.`)) return;
    await call(path, { method: "DELETE" });
    location.hash = "";
  });
}

export async function refreshStudy(name) {
  const own = view;
  const study = await json(studyPath(name));
  const version = JSON.stringify([study.created, study.state, study.reason, study.trials, study.picks]);
  const hasChanged = version !== own.version;
  if (hasChanged) own.trials = await json(`${studyPath(name)}/leaderboard`);
  if (own !== view) return;
  own.version = version;

  const isActive = study.state in WAITING;
  $("study").hidden = false; // The chart takes its size from the page.
  showHeading(study, isActive);
  showSetup(study);
  showParent(study);
  showProgress(study, own.trials.filter(({ state }) => state === "complete"));
  fill($("picks"), Object.keys(service.options.picks).map((pick) => pickRow(study, pick)));
  showPredicting(study);
  showFurther(study, isActive);
  if (!hasChanged) return;
  if (study.reason && own.wasActive) showTrouble(study.reason); // The chart, which shows it too, may be out of view.
  own.wasActive = isActive;
  hideReport();
  if (study.recommended && !isActive) showReport(name, own).catch((error) => showTrouble(error.message));
}

function showHeading(study, isActive) {
  write($("study-name"), isolated(study.study));
  write($("state"), study.shrinking && study.state === "running" ? "shrinking" : study.state);
  $("state").className = `state ${study.state}`;
  $("cancel").disabled = !(study.submitted && isActive);
}

function showSetup({ table, data, budget, parent }) {
  const limits = [budget.time && seconds(budget.time), budget.trials && `${count(budget.trials)} trials`];
  write($("setup-table"), isolated(table));
  write($("setup-budget"), limits.filter(Boolean).join(" or ") || (parent ? "retraining only" : "the default"));
  write($("setup-target"), ...(data ? [...listed(data.targets), ` (${data.task})`] : ["–"]));
  write($("setup-split"), ...prose(data ? describeSplit(data) : "–"));
  write($("setup-ignored"), ...(data?.ignored.length ? listed(data.ignored) : [data ? "none" : "–"]));
  const warnings = data?.warnings ?? [];
  write($("warnings"), ...warnings.map((text) => element("p", { className: "warning" }, ...prose(`Warning: ${text}`))));
}

function showParent({ parent, comparison, recommended }) {
  $("lineage").hidden = !parent;
  if (!parent) return;
  const link = element("a", { href: `#${new URLSearchParams({ study: parent })}` }, isolated(parent));
  const pair = comparison?.picks[recommended];
  const scores = pair ? `: ${score(pair.old)} then, ${score(pair.new)} now, on ${count(comparison.rows)} rows` : "";
  write($("setup-parent"), link, scores);
}

function showProgress(study, trials) {
  write($("best-label"), `Validation ${study.metric?.replaceAll("_", " ") ?? "score"}`);
  write($("best"), score(study.validation));
  write($("test"), score(study.test));
  write($("trials"), count(study.trials));
  write($("seconds"), seconds(study.seconds));
  $("progress").value = study.progress ?? Number(study.state === "finished");
  write($("waiting"), trials.length ? "" : (WAITING[study.state] ?? "No trial is complete."));
  write($("reason"), ...prose(study.reason ?? ""));
  drawChart($("chart"), trials, study.seconds);
}

/** Every pick has its row from the start, so that none moves as they arrive. */
function pickRow(study, name) {
  const pick = study.picks[name];
  const isTop = name === study.recommended;
  const badge = element("span", { className: `state ${isTop ? "finished" : "unseen"}` }, "top score");
  const meaning = element("small", { className: "quiet" }, service.options.picks[name]);
  const buttons = service.options.formats.map((format) => downloadButton(study.study, name, format, !pick));
  return [
    cell("", element("b", {}, name), " ", badge, meaning),
    cell("number", pick ? sizeOf(pick) : "–"),
    cell("number", score(pick?.validation)),
    cell("number", score(pick?.test)),
    cell("downloads", ...buttons),
  ];
}

/** A pick that was made to fit a size is known by that. */
function sizeOf({ n_bytes: bytes, n_parameters: parameters }) {
  return bytes ? `${count(bytes)} bytes` : count(parameters);
}

function downloadButton(study, pick, format, disabled) {
  const label = FORMAT_NAMES[format] ?? format;
  const address = `${studyPath(study)}/model?${new URLSearchParams({ pick, format })}`;
  const onclick = action(async () => save(await call(address)));
  return element("button", { onclick, disabled, ariaLabel: `Download ${pick} as ${label}` }, label);
}

function hideReport() {
  $("report").hidden = true;
  $("frame-holder").replaceChildren();
}

/** In a new frame each time. Loading into an old one would add a step to the history, which Back would return to. */
async function showReport(name, own) {
  const { version } = own;
  const report = await (await call(`${studyPath(name)}/report`)).text();
  if (own !== view || version !== own.version) return;
  $("frame-holder").replaceChildren(element("iframe", { id: "frame", title: "Report", sandbox: "", srcdoc: report }));
  $("report").hidden = false;
}
