// A box of messages. Its size is fixed, so that an answer from the service moves nothing else on the page.

import { element, prose } from "./dom.js";
import { keyLine, suggestions } from "./keys.js";

export class Messages {
  /** Where a message suggests one of `allowedKeys()`, a button calls `adopt` with that key and its value. */
  constructor(box, allowedKeys, adopt) {
    Object.assign(this, { box, allowedKeys, adopt });
  }

  /** Dims what the box holds, until the next `show`. */
  wait() {
    this.box.ariaBusy = "true";
  }

  show({ error, summary, warnings = [], notes = [] }) {
    this.box.replaceChildren(
      ...(error ? [this.#paragraph("error", error.message.replace(`${error.key}: `, ""))] : []),
      ...(summary ? [this.#paragraph("summary", summary)] : []),
      ...warnings.map((text) => this.#paragraph("warning", `Warning: ${text}`)),
      ...notes.map((text) => this.#paragraph("quiet", text)),
    );
    this.box.ariaBusy = "false";
    this.box.scrollTop = 0;
  }

  #paragraph(className, text) {
    const buttons = suggestions(text, this.allowedKeys()).map(([key, value]) => {
      const onclick = () => this.adopt(key, value);
      return element("button", { type: "button", onclick }, ...prose(`Set ${keyLine(key, value)}`));
    });
    return element("div", {}, element("p", { className }, ...prose(text)), ...buttons);
  }
}
