// One study: its progress, its models and its report.

import { drawChart } from "./chart.js";
import { call, download, json, studyPath } from "./client.js";
import { $, cell, count, element, fill, score, write } from "./dom.js";

const PICKS = { best: "the top network", ensemble: "an average of networks", smallest: "nearly as good, and small" };
const WAITING = { queued: "Waiting for its turn.", running: "Training the first networks…" };
let shown = {};

/** Shows a failure on the page. */
const action = (perform) => async () => {
  write("action-error", "");
  await perform().catch((error) => write("action-error", error.message));
};

/** With no name, whatever is still on its way for the last study is dropped. */
export function openStudy(name) {
  shown = {};
  if (!name) return;
  const path = studyPath(name);
  write("study-name", name);
  write("action-error", "");
  $("picks").replaceChildren();
  $("report").hidden = true;
  $("cancel").onclick = action(() => call(`${path}/cancel`, "POST"));
  $("resume").onclick = action(() => call(`${path}/resume`, "POST"));
  $("save-report").onclick = action(() => download(`${path}/report`));
  $("delete").onclick = action(async () => {
    if (!confirm(`Delete ${name}, with its trials and models? This cannot be undone.`)) return;
    await call(path, "DELETE");
    location.hash = "";
  });
}

export async function refreshStudy(name) {
  const view = shown;
  const path = studyPath(name);
  const study = await json(path);
  const version = `${study.created} ${study.state} ${study.trials}`;
  if (version !== view.version) view.trials = await json(`${path}/leaderboard`);
  if (view !== shown) return;
  const changed = version !== view.version;
  view.version = version;
  showStudy(study, view.trials.filter((trial) => trial.state === "complete"));
  if (changed) action(() => showReport(view, study))();
}

function showStudy(study, trials) {
  const active = study.state in WAITING;
  write("state", study.state);
  $("state").className = `state ${study.state}`;
  write("reason", study.reason ?? "");
  write("best-label", `Best validation ${study.metric?.replaceAll("_", " ") ?? "score"}`);
  write("best", score(study.validation));
  write("test", score(study.test));
  write("trials", count(study.trials));
  write("seconds", `${count(Math.round(study.seconds))} s`);
  write("waiting", active && (!trials.length || study.state === "queued") ? WAITING[study.state] : "");
  $("cancel").hidden = !(study.submitted && active);
  $("resume").hidden = !(study.submitted && ["cancelled", "failed"].includes(study.state));
  $("longer").hidden = !(study.submitted && study.state === "finished");
  const budget = new Blob([JSON.stringify({ time: 2 * study.seconds })], { type: "application/json" });
  $("longer").onclick = action(() => call(`${studyPath(study.study)}/resume`, "POST", budget));
  $("progress").hidden = !(study.submitted && active);
  $("progress").value = study.progress ?? 0;
  $("study").hidden = false; // The chart takes its size from the page.
  $("figure").hidden = $("models").hidden = !trials.length;
  if (trials.length) drawChart($("chart"), trials, study.seconds);
  fill($("picks"), Object.entries(study.picks).map(([name, pick]) => pickRow(study.study, name, pick)));
}

function pickRow(study, name, pick) {
  const buttons = ["safetensors", "onnx"].map((format) => {
    const onclick = action(() => download(`${studyPath(study)}/model?${new URLSearchParams({ pick: name, format })}`));
    return element("button", { onclick, ariaLabel: `Download ${name} as .${format}` }, `.${format}`);
  });
  return [
    cell("", `${name} `, element("span", { className: "quiet" }, PICKS[name] ?? "")),
    ...[count(pick.n_parameters), score(pick.validation), score(pick.test)].map((text) => cell("number", text)),
    cell("number", ...buttons),
  ];
}

async function showReport(view, study) {
  $("report").hidden = true;
  if (study.state in WAITING || !study.picks.best) return;
  const { version } = view;
  const report = await (await call(`${studyPath(study.study)}/report`)).blob();
  if (view !== shown || version !== view.version) return;
  URL.revokeObjectURL($("frame").src);
  $("frame").src = URL.createObjectURL(report);
  $("report").hidden = false;
}
