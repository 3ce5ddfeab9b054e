// Builds the page's parts. Users' text only ever becomes a text node.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const cell = (className, ...children) => element("td", { className }, ...children);

/** Leaves equal text alone, or a screen reader would repeat it at each poll. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Replaces a table's rows, and keeps the keyboard's place among their controls. */
export function fill(body, rows) {
  const made = rows.map((cells) => element("tr", {}, ...cells));
  if (made.length === body.rows.length && made.every((row, at) => row.isEqualNode(body.rows[at]))) return;
  const controls = () => [...body.querySelectorAll("a, button, input")];
  const focused = controls().indexOf(document.activeElement);
  body.replaceChildren(...made);
  controls()[focused]?.focus({ preventScroll: true });
}

export const count = (value) => value.toLocaleString("en");

export function score(value) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size < 10 && (size >= 0.01 || size === 0)) return value.toFixed(4);
  return size >= 1e4 && size < 1e12 ? count(Math.round(value)) : value.toPrecision(4);
}
