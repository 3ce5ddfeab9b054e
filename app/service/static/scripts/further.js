// The forms that take a study further, each through the service's queue.

import { post, postForm, service, studyPath } from "./client.js";
import { $, action, onFileChosen, showFile, stem, write } from "./dom.js";
import { seconds } from "./figures.js";

let study = null;
let freshTable = null;

export function connectFurther() {
  $("resume").onsubmit = action(resume);
  $("shrink").onsubmit = action(shrink);
  $("retrain").onsubmit = action(retrain);
  onFileChosen($("fresh-table"), (file) => {
    freshTable = file;
    showFile($("fresh-table"), file);
    $("fresh-name").value = stem(file) === study.study ? `${study.study} retrained` : stem(file);
  });
}

export function clearFurther() {
  [study, freshTable] = [null, null];
  showFile($("fresh-table"), null);
  for (const form of $("further").querySelectorAll("form")) form.reset();
}

export function showFurther(shown, isActive) {
  study = shown;
  const canQueue = study.submitted && !isActive;
  const hasModels = Boolean(study.recommended);
  enable("resume", canQueue);
  enable("shrink", canQueue && hasModels);
  enable("retrain", !isActive && hasModels);
  write($("resume").querySelector("button"), isActive && !study.shrinking ? "Searching…" : "Resume");
  write($("shrink").querySelector("button"), study.shrinking ? "Shrinking…" : "Shrink");
  $("not-submitted").hidden = study.submitted;
  const allowed = Math.max(Math.floor(service.limits.seconds - study.seconds), 0);
  write($("more-time-hint"), `Up to ${seconds(allowed)} on this service.`);
  $("more-time").placeholder = `${usualExtension(allowed)}s`;
}

function enable(form, isEnabled) {
  $(form).querySelector("fieldset").disabled = !isEnabled;
}

/** What is left of the budget or, once that is used, as long again. */
function usualExtension(allowed) {
  const left = (study.budget.time ?? 0) - study.seconds;
  const wanted = study.state !== "finished" && left >= 1 ? left : study.seconds;
  return Math.min(Math.max(Math.round(wanted), 1), allowed);
}

function resume() {
  const typed = $("more-time").value;
  const goesOnAsPlanned = !typed && study.state !== "finished" && study.progress < 1;
  const budget = goesOnAsPlanned ? {} : { more_time: typed || $("more-time").placeholder };
  return post(`${studyPath(study.study)}/resume`, budget);
}

function shrink() {
  const size = { max_size: $("max-size").value, time: $("shrink-time").value || null };
  return post(`${studyPath(study.study)}/shrink`, size);
}

async function retrain() {
  if (!freshTable) throw new Error("Choose a table with all the rows to learn from, old and new.");
  const fields = [["name", $("fresh-name").value], ["table", freshTable]];
  const response = await postForm(`${studyPath(study.study)}/retrain`, fields);
  location.hash = new URLSearchParams({ study: (await response.json()).study });
}
