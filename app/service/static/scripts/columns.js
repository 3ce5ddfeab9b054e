// The list of a new table's columns, each with a menu for its role. It is built once, and then only relabelled.

import { $, element, isolated, listed, write } from "./dom.js";
import { count } from "./figures.js";

/** By the key of [data] that names such columns. */
const ROLES = {
  "": "Automatic",
  numeric: "Numbers",
  categorical: "Categories",
  text: "Free text",
  date: "Dates",
  ignore: "Leave out",
  target: "Predict it too",
  weight: "Row weight",
  exposure: "Exposure",
};
let rows = new Map();

export const isRole = (key) => key in ROLES;
export const columnNames = () => [...rows.keys()];

export function listColumns(preview) {
  rows = new Map(preview.map(({ name }) => [name, newRow(name)]));
  $("columns").replaceChildren(...[...rows.values()].map(({ item }) => item));
}

export function showCells(preview) {
  for (const { name, cells } of preview) write(rows.get(name).cells, ...listed(cells.map((text) => text || "∅")));
}

/** `columns` are as the service read them. With none, the labels are cleared. */
export function showRoles(target, columns = []) {
  const read = new Map(columns.map((column) => [column.name, column]));
  for (const [name, { menu, readAs }] of rows) {
    const { role = "", missing = 0 } = read.get(name) ?? {};
    write(readAs, missing ? `${role}, ${count(missing)} missing` : role);
    readAs.className = `read-as quiet ${role}`;
    menu.disabled = name === target;
  }
}

export function setRole(name, role) {
  if (rows.has(name)) rows.get(name).menu.value = role;
}

/** Pairs of a role's key and a column. */
export function chosenRoles(target) {
  const chosen = [...rows].filter(([name, { menu }]) => menu.value && name !== target);
  return chosen.map(([name, { menu }]) => [menu.value, name]);
}

function newRow(name) {
  const options = Object.entries(ROLES).map(([key, label]) => new Option(label, key));
  const menu = element("select", { ariaLabel: `Role of ${name}` }, ...options);
  const cells = element("span", { className: "quiet" });
  const readAs = element("span", {});
  const item = element("li", {}, element("b", {}, isolated(name)), menu, cells, readAs);
  return { item, menu, cells, readAs };
}
