// Builds the page's parts. Users' text only ever becomes a text node.

const RIGHT_TO_LEFT_WORD = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+";
const RIGHT_TO_LEFT_WORDS = new RegExp(`(${RIGHT_TO_LEFT_WORD}(?: ${RIGHT_TO_LEFT_WORD})*)`);

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const cell = (className, ...children) => element("td", { className }, ...children);

/** Set apart, so that a right-to-left name cannot reorder what is around it. */
export const isolated = (name) => element("bdi", {}, name);
export const listed = (names) => names.flatMap((name, at) => (at ? [", ", isolated(name)] : [isolated(name)]));

/** A sentence that may hold such names. Splitting leaves them at the odd positions. */
export const prose = (text) => text.split(RIGHT_TO_LEFT_WORDS).map((part, at) => (at % 2 ? isolated(part) : part));

/** Leaves equal content alone, or each poll would lose a click or a selection, and a screen reader would repeat it. */
export function write(target, ...children) {
  const wanted = target.cloneNode();
  wanted.append(...children);
  if (!wanted.isEqualNode(target)) target.replaceChildren(...wanted.childNodes);
}

/** Gives a table these rows of cells, and touches only the cells that differ. */
export function fill(body, rows) {
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((cells, at) => {
    const row = body.rows[at] ?? body.insertRow();
    cells.forEach((wanted, column) => {
      const present = row.cells[column];
      if (!present) row.append(wanted);
      else if (!present.isEqualNode(wanted)) present.replaceWith(wanted);
    });
  });
}

/** Offers these values after the menu's first option, which is the choice of none. */
export function offer(menu, values) {
  menu.replaceChildren(menu.options[0], ...values.map((value) => new Option(value, value)));
  menu.selectedIndex = 0;
}

/** Empties the input each time, or choosing the same file again would go unnoticed. Its label shows the name. */
export function onFileChosen(input, use) {
  input.onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file) use(file);
  };
}

export const stem = (file) => file.name.replace(/(\.[^.]+)?(\.gz)?$/, "");

export function showFile(input, file) {
  write(input.parentElement.querySelector("output"), file ? isolated(file.name) : "");
}

/** Shows a message over the page, where it moves nothing. */
export function showTrouble(message) {
  write($("trouble-text"), ...prose(message));
  $("trouble").hidden = !message;
}

/** An event handler that shows its failure, if it has one. */
export const action = (perform) => async (event) => {
  event?.preventDefault();
  showTrouble("");
  await perform().catch((error) => showTrouble(error.message));
};

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
