// The form that turns a table of new rows into a file of predictions.

import { postForm, save, service, studyPath } from "./client.js";
import { $, element, isolated, onFileChosen, showFile } from "./dom.js";
import { appendLine, parseKeys } from "./keys.js";
import { Messages } from "./messages.js";

const messages = new Messages($("prediction-notes"), () => service.options.file_keys, adopt);
let study = null;
let table = null;
let request = new AbortController();
let hasChosenPick = false;

export function connectPredicting() {
  onFileChosen($("new-rows"), openTable);
  $("pick").onchange = () => (hasChosenPick = true);
  $("file-keys").onchange = () => listColumns();
  $("predict").onsubmit = (event) => {
    event.preventDefault();
    attempt(predict);
  };
}

export function clearPredicting() {
  request.abort();
  [study, table, hasChosenPick] = [null, null, false];
  $("predict").reset();
  showFile($("new-rows"), null);
  $("keep").replaceChildren();
  messages.show({});
}

export function showPredicting(shown) {
  study = shown;
  const picks = Object.keys(study.picks);
  $("predict").querySelector("fieldset").disabled = !picks.length;
  $("interval-field").hidden = study.data?.task !== "regression";
  if ([...$("pick").options].map(({ value }) => value).join() !== picks.join()) {
    $("pick").replaceChildren(...picks.map((name) => new Option(name)));
    hasChosenPick = false;
  }
  if (!hasChosenPick && document.activeElement !== $("pick")) $("pick").value = study.recommended;
}

function openTable(file) {
  if (file.name !== table?.name) {
    $("file-keys").value = "";
    $("keep").replaceChildren();
  }
  table = file;
  showFile($("new-rows"), file);
  listColumns();
}

function adopt(key, value) {
  appendLine($("file-keys"), key, value);
  listColumns();
}

/** Takes the place of any request that is under way, and shows what `perform` returns or throws. */
async function attempt(perform) {
  request.abort();
  const { signal } = (request = new AbortController());
  messages.wait();
  const outcome = await perform(signal).catch((error) => ({ error }));
  if (!signal.aborted) messages.show(outcome);
}

function tableFields(name) {
  if (!table) throw new Error("Choose a table of new rows.");
  return [["settings", JSON.stringify({ data: parseKeys($("file-keys").value) })], [name, table]];
}

const keptColumns = () => [...$("keep").querySelectorAll(":checked")].map(({ value }) => value);

function listColumns() {
  attempt(async (signal) => {
    const preview = await (await postForm("preview", tableFields("train"), signal)).json();
    const kept = keptColumns();
    $("keep").replaceChildren(...preview.map(({ name }) => checkbox(name, kept.includes(name))));
    return { summary: "Tick any columns to copy beside the predictions, such as an id." };
  });
}

function checkbox(name, checked) {
  return element("label", {}, element("input", { type: "checkbox", value: name, checked }), isolated(name));
}

async function predict(signal) {
  const fields = [["pick", $("pick").value], ...keptColumns().map((name) => ["keep", name]), ...tableFields("table")];
  if ($("interval").value) fields.push(["interval", $("interval").value]);
  const response = await postForm(`${studyPath(study.study)}/predictions`, fields, signal);
  const name = await save(response);
  return { summary: `Saved ${name}.`, notes: JSON.parse(response.headers.get("X-Notes")) };
}
