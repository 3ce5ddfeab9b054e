// The forms that take a study further, each through the service's queue.

import { post, service, studyPath } from "./client.js";
import { $, action, write } from "./dom.js";
import { seconds } from "./figures.js";

let study = null;

export function connectFurther() {
  $("resume").onsubmit = action(resume);
}

export function clearFurther() {
  study = null;
  for (const form of $("further").querySelectorAll("form")) form.reset();
}

export function showFurther(shown, isActive) {
  study = shown;
  $("further").disabled = isActive || !study.submitted;
  $("not-submitted").hidden = study.submitted;
  const allowed = Math.max(Math.floor(service.limits.seconds - study.seconds), 0);
  write($("more-time-hint"), `Up to ${seconds(allowed)} on this service.`);
  $("more-time").placeholder = `${usualExtension(allowed)}s`;
}

/** What is left of the budget or, once that is used, as long again. */
function usualExtension(allowed) {
  const left = study.budget.time - study.seconds;
  const wanted = study.state !== "finished" && left >= 1 ? left : study.seconds;
  return Math.min(Math.max(Math.round(wanted), 1), allowed);
}

function resume() {
  const typed = $("more-time").value;
  const goesOnAsPlanned = !typed && study.state !== "finished" && study.progress < 1;
  const budget = goesOnAsPlanned ? {} : { more_time: typed || $("more-time").placeholder };
  return post(`${studyPath(study.study)}/resume`, budget);
}
