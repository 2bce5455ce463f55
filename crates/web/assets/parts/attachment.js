// A file that came with a message or an answer. It is fetched with the sign-in's key, so it has no plain address.

import { getFile } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { outward } from "../lib/markdown-inline.js";
import { page } from "../lib/state.js";
import { icon } from "./icons.js";
import { act } from "./overlays.js";

const MAX_PICTURES = 200;

/** By conversation and path. Empty while one is on its way, or if it is no picture. @type {Map<string, string>} */
const pictures = new Map();

/**
 * @param {string} path
 * @param {Conversation | null} [conversation] without one, only its name is shown
 */
export function attachment(path, conversation) {
  const name = path.split("/").pop() ?? path;
  if (!conversation) return h("span.chip", null, icon("clip"), name);
  const query = { key: conversation.key, id: conversation.id, path };
  const source = /\.(png|jpe?g|gif|webp)$/i.test(path) && !path.includes("://") && picture(query);
  const content = source ? h("img", { src: source, alt: name }) : [icon("clip"), name];
  const onclick = () => void act(async () => download(await getFile("attachments", query), name));
  return (
    outward(path, [path]) ??
    h("button", { class: source ? "picture" : "chip", type: "button", title: path, onclick }, content)
  );
}

/** @param {{ key: string, id: string, path: string }} query */
function picture(query) {
  const key = `${query.id} ${query.path}`;
  if (!pictures.has(key)) {
    for (const [oldest, source] of [...pictures].slice(0, 1 - MAX_PICTURES)) {
      URL.revokeObjectURL(source);
      pictures.delete(oldest);
    }
    pictures.set(key, "");
    const keep = (/** @type {Blob} */ file) => {
      if (!file.type.startsWith("image/") || !pictures.has(key)) return;
      pictures.set(key, URL.createObjectURL(file));
      page.redraw();
    };
    // One that is gone keeps its name, and a click says why.
    getFile("attachments", query).then(keep, () => {});
  }
  return pictures.get(key);
}

/**
 * @param {Blob} file
 * @param {string} name
 */
function download(file, name) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
