// Keys of a study file's [data], as people type them and as messages suggest them.

import { failure, service } from "./client.js";

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const LIST = String.raw`\[(?:${QUOTED}|[^\]"'])*\]`;
const COMMENT = String.raw`(?:[ \t]+#.*)?[ \t]*$`;
const KEY_AND_VALUE = String.raw`(?<key>\w+)[ \t]*=[ \t]*(?<value>${QUOTED}|${LIST}|.*?)${COMMENT}`;
const TYPED_LINE = new RegExp(String.raw`^[ \t]*(?:${KEY_AND_VALUE}|(?<stray>[^\s#].*))`, "gm");
const LIST_ITEM = new RegExp(String.raw`${QUOTED}|[^\s,][^,\n]*`, "g");
const STRICT_VALUE = String.raw`${QUOTED}|${LIST}|true|false|\d+(?:\.\d+)?`;
const SUGGESTION = new RegExp(String.raw`\b([a-z_]+) = ((?:${STRICT_VALUE})(?: or (?:${STRICT_VALUE}))*)`, "g");

export const keyLine = (key, value) => `${key} = ${JSON.stringify(value)}`;

/** Lines of `key = value`. Quotes may be left out, and a key that takes a list may repeat. */
export function parseKeys(text) {
  const keys = {};
  for (const { groups } of text.matchAll(TYPED_LINE)) {
    const { key, value, stray } = groups;
    if (stray) throw failure(`Expected a line such as missing = N/A, but got: ${stray}`, { key: "settings" });
    addKey(keys, key, parseValue(value));
  }
  return keys;
}

/** A list grows, and any other value takes the place of an earlier one. */
export function addKey(keys, key, value) {
  keys[key] = service.options.list_keys.includes(key) ? [keys[key] ?? [], value].flat() : value;
}

export function appendLine(textarea, key, value) {
  textarea.value = `${textarea.value.trimEnd()}\n${keyLine(key, value)}`.trimStart();
}

/** The pairs of a key and a value that a message proposes, such as: Set date_format = "%d/%m/%Y" or "%m/%d/%Y". */
export function suggestions(message, allowedKeys) {
  return [...message.matchAll(SUGGESTION)]
    .filter(([, key]) => allowedKeys.includes(key))
    .flatMap(([, key, values]) => values.match(new RegExp(STRICT_VALUE, "g")).map((value) => [key, parseValue(value)]));
}

function parseValue(text) {
  try {
    return JSON.parse(text);
  } catch {
    const isList = text.startsWith("[") && text.endsWith("]");
    if (!isList) return text.replace(/^(["'])(.*)\1$/, "$2");
    const items = text.slice(1, -1).match(LIST_ITEM) ?? [];
    return items.map((item) => parseValue(item.trim()));
  }
}
