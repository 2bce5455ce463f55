// Markdown's blocks, as descriptions of elements. HTML is not among them, and so stays text. It takes
// text that stops anywhere, since answers are shown while they stream.

import { h } from "./dom.js";
import { inline } from "./markdown-inline.js";

/** @import { Tag } from "./dom.js" */
/** @typedef {(lines: string[], at: number, depth: number) => [Tag, number] | undefined} Reader */

const MAX_DEPTH = 8;
const MAX_COLUMNS = 40;
const MAX_REMEMBERED = 300;

const FENCE = /^( *)(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const TASK = /^\[([ xX])\] /;

/** @type {Map<string, Tag>} */
const remembered = new Map();

/** @param {string} text */
export function markdown(text) {
  const tag =
    remembered.get(text) ?? h("div.prose", { dir: "auto" }, blocks(text.replaceAll("\t", "    ").split(/\r?\n/), 0));
  remembered.delete(text);
  remembered.set(text, tag);
  if (remembered.size > MAX_REMEMBERED) remembered.delete(remembered.keys().next().value ?? "");
  return tag;
}

/**
 * @param {string[]} lines
 * @param {number} depth
 */
function blocks(lines, depth) {
  const readers = depth < MAX_DEPTH ? [code, heading, rule, quote, list, table] : [];
  const found = [];
  for (let at = 0; at < lines.length;) {
    if (!lines[at].trim()) {
      at += 1;
      continue;
    }
    let block;
    for (const read of readers) block ??= read(lines, at, depth);
    block ??= paragraph(lines, at);
    found.push(block[0]);
    at = block[1];
  }
  return found;
}

/**
 * The first line from `at` on that does not belong.
 * @param {string[]} lines
 * @param {number} at
 * @param {(line: string, at: number) => unknown} belongs
 */
function skip(lines, at, belongs) {
  while (at < lines.length && belongs(lines[at], at)) at += 1;
  return at;
}

/** @param {string} line */
const indent = (line) => line.length - line.trimStart().length;

/**
 * @param {string} line
 * @param {number} width
 */
const outdent = (line, width) => line.slice(Math.min(width, indent(line)));

/** @type {Reader} */
function code(lines, at) {
  const [, margin, marks] = lines[at].match(FENCE) ?? [];
  if (!marks) return;
  const end = skip(lines, at + 1, (line) => !(line.trim().startsWith(marks) && /^[`~]+$/.test(line.trim())));
  const text = lines.slice(at + 1, end).map((line) => outdent(line, margin.length));
  return [h("pre", { tabindex: 0 }, h("code", null, text.join("\n"))), end + 1];
}

/** @type {Reader} */
function heading(lines, at) {
  const [, marks, text] = lines[at].match(HEADING) ?? [];
  // The page's own headings come above an answer's.
  return marks ? [h(`h${Math.min(marks.length + 2, 6)}`, null, inline(text)), at + 1] : undefined;
}

/** @type {Reader} */
function rule(lines, at) {
  return RULE.test(lines[at]) ? [h("hr"), at + 1] : undefined;
}

/** @type {Reader} */
function quote(lines, at, depth) {
  const end = skip(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return end > at ? [h("blockquote", null, blocks(inner, depth + 1)), end] : undefined;
}

/** @type {Reader} */
function list(lines, at, depth) {
  const [, margin, marker] = lines[at].match(ITEM) ?? [];
  if (!marker) return;
  const isNumbered = marker.length > 1;
  const items = [];
  for (let item; (item = lines[at]?.match(ITEM)) && item[2].length > 1 === isNumbered && !RULE.test(lines[at]);) {
    const end = skip(lines, at + 1, (line) => !line.trim() || indent(line) > margin.length + 1);
    const width = item[0].length;
    const first = lines[at].slice(width).replace(TASK, (_, mark) => (mark === " " ? "☐ " : "☑ "));
    const rest = lines.slice(at + 1, end).map((line) => outdent(line, width));
    items.push(h("li", null, blocks([first, ...rest], depth + 1)));
    at = end;
  }
  return [isNumbered ? h("ol", { start: parseInt(marker) }, items) : h("ul", null, items), at];
}

/** @param {string} line */
function cells(line) {
  const split = line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/, MAX_COLUMNS);
  return split.map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/**
 * @param {string[]} lines
 * @param {number} at
 */
function beginsTable(lines, at) {
  return (
    lines[at].includes("|") &&
    lines[at + 1]?.includes("|") &&
    cells(lines[at + 1]).every((cell) => /^:?-+:?$/.test(cell))
  );
}

/** @type {Reader} */
function table(lines, at) {
  if (!beginsTable(lines, at)) return;
  const sides = cells(lines[at + 1]).map((cell) => cell.endsWith(":") && (cell.startsWith(":") ? "centre" : "right"));
  const row = (/** @type {string} */ tag, /** @type {string} */ line) =>
    h(
      "tr",
      null,
      cells(line).map((cell, column) => h(tag, { class: sides[column] }, inline(cell))),
    );
  const end = skip(lines, at + 2, (line) => line.includes("|"));
  const body = lines.slice(at + 2, end).map((line) => row("td", line));
  const whole = h("table", null, h("thead", null, row("th", lines[at])), h("tbody", null, body));
  return [h("div.scrolls", { tabindex: 0 }, whole), end];
}

/**
 * As in a chat, a line break stays one.
 * @param {string[]} lines
 * @param {number} at
 * @returns {[Tag, number]}
 */
function paragraph(lines, at) {
  const starts = [FENCE, HEADING, RULE, QUOTE, ITEM];
  const end = skip(
    lines,
    at + 1,
    (line, own) => line.trim() && !starts.some((start) => start.test(line)) && !beginsTable(lines, own),
  );
  return [h("p", null, inline(lines.slice(at, end).join("\n"))), end];
}
