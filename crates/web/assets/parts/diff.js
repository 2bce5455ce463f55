// A unified diff. What it shows may be about to be obeyed, so nothing in it stays invisible.

import { h } from "../lib/dom.js";

const HIDDEN = /(?!\t|\u200d|\ufe0f)[\p{Cc}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/gu;

/** @type {Record<string, string>} */
const LINES = { "+": "added", "-": "removed", "@": "place", "\\": "place" };

/** @param {string} text */
export function diff(text) {
  const [, after, ...lines] = text.replace(/\n$/, "").split("\n");
  const spelt = (/** @type {string} */ line) =>
    line.replace(HIDDEN, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
  const path = (after === "+++ /dev/null" ? text.split("\n", 1)[0] : (after ?? "")).slice("+++ ".length);
  const each = lines.map((line) => h("div", { class: LINES[line[0]] }, spelt(line) || " "));
  return h("div.diff", { tabindex: 0 }, h("div.diff-path", null, spelt(path)), each);
}
