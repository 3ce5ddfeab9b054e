// The form for a new study. Each change is checked by the service, which says how it would read the table.

import { failure, postForm, service } from "./client.js";
import { chosenRoles, columnNames, isRole, listColumns, setRole, showCells, showRoles } from "./columns.js";
import { $, offer, onFileChosen, showFile, sleep, stem } from "./dom.js";
import { count, describeSplit } from "./figures.js";
import { addKey, appendLine, parseKeys } from "./keys.js";
import { Messages } from "./messages.js";

/** Each has the id of its key in [data]. */
const COLUMN_MENUS = ["target", "group", "order_by"];
const DATA_MENUS = [...COLUMN_MENUS, "task"];
const TYPING_MILLISECONDS = 400;
const USUAL_SECONDS = 60;

const messages = new Messages($("reading"), () => [...service.options.data_keys, "metric"], adopt);
let table = null;
let previewed = {};
let checking = new AbortController();
let isStarting = false;

export function connectForm() {
  onFileChosen($("table"), openTable);
  for (const id of [...DATA_MENUS, "metric", "columns"]) $(id).onchange = () => check();
  $("keys").oninput = () => check(TYPING_MILLISECONDS);
  $("new-study").onsubmit = start;
}

/** The same file again has probably been mended, so it keeps its settings. Another begins afresh. */
function openTable(file) {
  if (file.name !== table?.name) {
    clear();
    $("name").value = stem(file);
    $("time").value = `${Math.min(USUAL_SECONDS, service.limits.seconds)}s`;
    messages.show({ summary: "Reading the table…" });
  }
  table = file;
  showFile($("table"), file);
  $("choices").hidden = false;
  check();
}

function clear() {
  table = null;
  $("new-study").reset();
  $("choices").hidden = true;
  showFile($("table"), null);
  offer($("metric"), service.options.metrics);
  offerColumns([]);
}

function offerColumns(preview) {
  listColumns(preview);
  for (const id of COLUMN_MENUS) offer($(id), columnNames());
}

/** Takes up a key that a message suggested, in the control that stands for it. */
function adopt(key, value) {
  const menu = [...DATA_MENUS, "metric"].includes(key) ? $(key) : null;
  const isOffered = menu && [...menu.options].some((option) => option.value === value);
  if (menu) menu.value = isOffered ? value : "";
  if (isRole(key) && !menu) [value].flat().forEach((name) => setRole(name, key));
  else if (!isOffered) appendLine($("keys"), key, value);
  check();
}

function settings() {
  const data = parseKeys($("keys").value);
  for (const id of DATA_MENUS) if ($(id).value) addKey(data, id, $(id).value);
  for (const [role, name] of chosenRoles(data.target)) {
    if (role === "target") data.target = [data.target ?? [], name].flat();
    else addKey(data, role, name);
  }
  return { data, search: { metric: $("metric").value || null } };
}

async function send(path, stated, signal = undefined) {
  const response = await postForm(path, [["settings", JSON.stringify(stated)], ["train", table]], signal);
  return response.json();
}

/** Takes the place of any check that is under way. */
async function check(delay = 0) {
  if (isStarting) return;
  const signal = beginRequest();
  await sleep(delay);
  if (signal.aborted) return;
  try {
    await readColumns(signal);
    const stated = settings();
    if (stated.data.target === undefined) askForTarget();
    else showReading(await send("check", stated, signal));
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
}

function beginRequest() {
  checking.abort();
  checking = new AbortController();
  messages.wait();
  for (const control of $("new-study").querySelectorAll("[aria-invalid]")) {
    control.ariaInvalid = null;
    control.setCustomValidity("");
  }
  return checking.signal;
}

/** Keys such as `sheet` change the columns. The choices among them stay for as long as their names do. */
async function readColumns(signal) {
  const keys = $("keys").value;
  if (table === previewed.table && keys === previewed.keys) return;
  const preview = await send("preview", settings(), signal);
  previewed = { table, keys };
  const names = preview.map(({ name }) => name);
  if (JSON.stringify(names) !== JSON.stringify(columnNames())) offerColumns(preview);
  showCells(preview);
}

function askForTarget() {
  showRoles(null);
  messages.show({ summary: `It has ${count(columnNames().length)} columns. Choose the one to predict.` });
}

function showReading(reading) {
  const { rows, metric, columns, warnings, notes } = reading;
  const aim = `${describeTask(reading)}, scored by ${metric}`;
  const summary = `${count(rows)} rows: ${aim}. Split into ${describeSplit(reading)}.`;
  const leftOut = columns.filter(({ reason }) => reason).map(({ name, reason }) => `Left out ${name}: ${reason}.`);
  showRoles($("target").value, columns);
  messages.show({ summary, warnings, notes: [...notes, ...leftOut] });
}

function describeTask({ task, labels, columns }) {
  const targets = columns.filter(({ role }) => role === "target");
  if (targets.length > 1) return `${task} of ${targets.length} targets`;
  return labels.length ? `${task} of ${labels.length} classes` : task;
}

/** Returns the control that is at fault, if the error names one. */
function showError(error) {
  showRoles($("target").value);
  messages.show({ error });
  const key = error.key?.split(".").at(-1);
  const isTyped = key === "settings" || (key && $("keys").value.includes(key));
  const control = isTyped ? $("keys") : $("new-study").elements[key];
  if (control) control.ariaInvalid = "true";
  return control;
}

async function start(event) {
  event.preventDefault();
  if (isStarting || !table) return;
  isStarting = true;
  beginRequest();
  try {
    const { study } = await send("studies", finalSettings());
    clear();
    location.hash = new URLSearchParams({ study });
  } catch (error) {
    const control = showError(error);
    control?.setCustomValidity($("reading").querySelector(".error").textContent);
    control?.reportValidity();
  } finally {
    isStarting = false;
  }
}

function finalSettings() {
  const { data, search } = settings();
  if (data.target === undefined) throw failure("Choose the column to predict.", { key: "data.target" });
  return { name: $("name").value || undefined, data, search: { ...search, time: $("time").value || null } };
}
