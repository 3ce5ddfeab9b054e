// The form for a new study: a table, how it was read, and the choices.

import { json } from "./client.js";
import { $, cell, count, element, fill } from "./dom.js";

const FIELDS = { "data.target": "target", "data.task": "task", "data.ignore": "columns", "search.time": "time", name: "name", settings: "keys" };
const ignored = new Set();
let columns = [];
let latest = 0;
let starting = false;

/** Lines of TOML, whose strings and lists are JSON's too. An empty value is left out. */
const lines = (keys) => Object.entries(keys).map(([key, value]) => (value.length ? `${key} = ${JSON.stringify(value)}\n` : "")).join("");

function dataSection() {
  const ignore = [...ignored].filter((name) => name !== $("target").value);
  return `[data]\n${lines({ target: $("target").value, task: $("task").value, ignore })}${$("keys").value}`;
}

const dataField = (key) => ($("keys").value.includes(key.slice("data.".length)) ? "keys" : "table");

/** Null if it failed, with the message put beside its field, or if a later request has taken its place. */
async function send(path, settings, doing, fieldOtherwise) {
  const request = ++latest;
  const body = new FormData();
  body.append("settings", settings);
  body.append("train", $("table").files[0]);
  for (const message of $("new-study").querySelectorAll(".error")) message.textContent = "";
  for (const field of $("new-study").elements) field.ariaInvalid = null;
  $("busy").textContent = doing;
  const [answer, error] = await json(path, "POST", body).then((answer) => [answer], (error) => [null, error]);
  if (request !== latest) return null;
  $("busy").textContent = "";
  if (error) {
    const field = FIELDS[error.key] ?? (error.key?.startsWith("data.") ? dataField(error.key) : fieldOtherwise);
    $(`${field}-error`).textContent = error.message.replace(`${error.key}: `, "");
    $(field).ariaInvalid = "true";
    if (starting) $(field).focus();
  }
  return answer;
}

function openTable() {
  columns = [];
  $("choices").hidden = true;
  $("name").value = $("table").files[0]?.name.replace(/(\.[^.]+)?(\.gz)?$/, "") ?? "";
  readColumns();
}

/** Keys such as `sheet` change the columns. The choices among them stay while their names do. */
async function readColumns() {
  if (starting) return;
  const preview = $("table").files[0] && (await send("preview", `[data]\n${$("keys").value}`, "Reading the table…", "table"));
  if (!preview) return;
  if (preview.length !== columns.length || preview.some(({ name }, at) => name !== columns[at].name)) {
    ignored.clear();
    $("target").replaceChildren(...preview.map(({ name }) => new Option(name, name)));
    $("target").selectedIndex = preview.length - 1;
  }
  columns = preview;
  $("choices").hidden = false;
  await check();
}

async function check() {
  if (starting) return;
  showReading(null);
  const reading = await send("check", dataSection(), "Checking…", "target");
  if (reading) showReading(reading);
}

function showReading(reading) {
  $("reading").textContent = reading ? summarise(reading) : "";
  $("notes").replaceChildren(
    ...(reading?.warnings ?? []).map((text) => element("li", { className: "warning" }, `Warning: ${text}`)),
    ...(reading?.notes ?? []).map((text) => element("li", {}, text)),
  );
  const read = new Map(reading?.columns.map((column) => [column.name, column]));
  fill($("columns"), columns.map((column) => columnRow({ ...column, ...read.get(column.name) })));
}

function summarise({ rows, task, labels, metric, sizes, folds }) {
  const kind = labels.length ? `${task} of ${labels.length} classes` : task;
  const validation = folds > 1 ? `${folds} folds` : `${count(sizes.validation)} rows`;
  return `${count(rows)} rows: ${kind}, scored by ${metric}. Validated on ${validation}, and tested on ${count(sizes.test)} rows.`;
}

function columnRow({ name, cells, role = "", reason, missing }) {
  const isTarget = name === $("target").value;
  const isUseless = role === "ignored" && !ignored.has(name);
  const use = element("input", { type: "checkbox", ariaLabel: `Use ${name}`, disabled: isTarget || isUseless });
  use.defaultChecked = isTarget || !(isUseless || ignored.has(name));
  use.onchange = () => {
    ignored[use.checked ? "delete" : "add"](name);
    check();
  };
  return [
    cell("", use),
    cell("", name),
    cell(`wraps ${role}`, isUseless ? `${role}: ${reason}` : role),
    cell("number", missing ? count(missing) : ""),
    cell("quiet", cells.map((text) => text || "∅").join(", ")),
  ];
}

async function start(event) {
  event.preventDefault();
  if (starting || $("choices").hidden) return;
  starting = true;
  const settings = `${lines({ name: $("name").value })}[search]\n${lines({ time: $("time").value })}${dataSection()}`;
  const study = await send("studies", settings, "Starting…", "start");
  starting = false;
  if (!study) return;
  $("new-study").reset();
  $("choices").hidden = true;
  location.hash = new URLSearchParams({ study: study.study });
}

export function connectForm() {
  $("table").onchange = openTable;
  $("keys").onchange = readColumns;
  $("target").onchange = $("task").onchange = check;
  $("new-study").onsubmit = start;
}
