// Where a message is written, and its files are gathered. Each agent has its own draft.

import { send } from "../lib/api.js";
import { h, onSubmit, withValue } from "../lib/dom.js";
import { say, stop } from "../lib/exchanges.js";
import { page } from "../lib/state.js";
import { t } from "../lib/words.js";
import { button } from "./common.js";
import { icon } from "./icons.js";
import { act, tell } from "./overlays.js";

/** @typedef {{ text: string, files: { name: string, path?: string }[] }} Draft a file has its path once it has arrived */

// The gateway has the same limits. These spare an upload that it would refuse.
const MAX_FILES = 20;
const MAX_MEBIBYTES = 20;
const MAX_ROWS = 8;

/** @type {Map<string, Draft>} */
const drafts = new Map();

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(({ text, files }) => text.trim() || files.length)) event.preventDefault();
});

/** @param {string} agent */
function draftFor(agent) {
  const draft = drafts.get(agent) ?? { text: "", files: [] };
  drafts.set(agent, draft);
  return draft;
}

/**
 * @param {string} agent
 * @param {Iterable<File> | null | undefined} files
 */
function attach(agent, files) {
  for (const file of files ?? []) {
    if (draftFor(agent).files.length >= MAX_FILES) return tell("bad", t("A message takes up to {0} files.", MAX_FILES));
    if (file.size > MAX_MEBIBYTES * 2 ** 20)
      tell("bad", t("{0} is over the limit of {1} MiB.", file.name, MAX_MEBIBYTES));
    else void upload(agent, file);
  }
}

/**
 * @param {string} agent
 * @param {File} file
 */
async function upload(agent, file) {
  const draft = draftFor(agent);
  /** @type {Draft["files"][0]} */
  const entry = { name: file.name };
  draft.files.push(entry);
  page.redraw();
  await act(async () => (entry.path = (await send("POST", "attachments", file, { agent, name: file.name })).path));
  if (!entry.path) remove(draft, entry);
}

/**
 * @param {Draft} draft
 * @param {Draft["files"][0]} entry
 */
function remove(draft, entry) {
  draft.files = draft.files.filter((other) => other !== entry);
  page.redraw();
}

/**
 * The properties of an element that takes dropped files.
 * @param {string} agent
 */
export function dropZone(agent) {
  return {
    ondragover: (/** @type {DragEvent} */ event) =>
      void (event.dataTransfer?.types.includes("Files") && event.preventDefault()),
    ondrop(/** @type {DragEvent} */ event) {
      if (event.dataTransfer?.files.length) event.preventDefault();
      attach(agent, event.dataTransfer?.files);
    },
  };
}

/** @param {Draft} draft */
const isReady = ({ text, files }) => (text.trim() !== "" || files.length > 0) && files.every(({ path }) => path);

/**
 * A message that the gateway has not taken comes back into the field.
 * @param {string} agent
 */
function submit(agent) {
  const draft = draftFor(agent);
  if (!isReady(draft)) return;
  const { text, files } = draft;
  Object.assign(draft, { text: "", files: [] });
  document.querySelector(".log")?.scrollTo({ top: 0 });
  say(
    agent,
    text.trim(),
    files.flatMap(({ path }) => path ?? []),
  ).catch((error) => {
    Object.assign(draft, { text: text + draft.text, files: [...files, ...draft.files] });
    tell("bad", error.message);
  });
}

/**
 * @param {string} agent
 * @param {string} name
 */
function field(agent, name) {
  const draft = draftFor(agent);
  const hasKeyboard = matchMedia("(hover: hover)").matches;
  return h("textarea", {
    "aria-label": t("Message"),
    placeholder: t("Message {0}", name),
    dir: "auto",
    rows: Math.min(draft.text.split("\n").length, MAX_ROWS),
    value: draft.text,
    created: (/** @type {HTMLElement} */ element) => hasKeyboard && element.focus(),
    oninput: withValue((text) => {
      draft.text = text;
      page.redraw();
    }),
    onpaste: (/** @type {ClipboardEvent} */ event) =>
      void (event.clipboardData?.types.includes("text/plain") || attach(agent, event.clipboardData?.files)),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      // In an input method, Enter picks a character. Safari tells that only by the key's code.
      const isPicking = event.isComposing || event.keyCode === 229;
      if (event.key !== "Enter" || event.shiftKey || isPicking || matchMedia("(pointer: coarse)").matches) return;
      event.preventDefault();
      submit(agent);
    },
  });
}

/**
 * @param {string} agent
 * @param {string} name
 * @param {boolean} isBusy
 */
export function composer(agent, name, isBusy) {
  const draft = draftFor(agent);
  const chips = draft.files.map((entry) => {
    const discard = button(t("Remove {0}", entry.name), () => remove(draft, entry), { picture: "close", look: "bare" });
    return h("span.chip", null, entry.path ? icon("clip") : h("span.spinner"), entry.name, discard);
  });
  const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    attach(agent, target.files);
    target.value = "";
  };
  const choose = () => /** @type {HTMLElement} */ (document.querySelector(".composer [type=file]")).click();
  return h(
    "form.composer",
    { key: agent, onsubmit: onSubmit(() => submit(agent)), ...dropZone(agent) },
    chips.length > 0 && h("div.files", null, chips),
    h("input", { type: "file", multiple: true, hidden: true, onchange }),
    button(t("Attach files"), choose, { picture: "clip", look: "bare" }),
    field(agent, name),
    isBusy && button(t("Stop"), () => act(() => stop(agent)), { picture: "stop", look: "bare stop" }),
    h(
      "button.button.bare.primary",
      { key: "send", "aria-label": t("Send"), title: t("Send"), disabled: !isReady(draft) },
      icon("send"),
    ),
  );
}
