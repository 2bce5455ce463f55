// Edits one file. A draft remembers the version that it began from, and the gateway saves it only over that.

import { Refused, send } from "../lib/api.js";
import { h, withValue } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { page } from "../lib/state.js";
import { t } from "../lib/words.js";
import { badge, banner, button } from "./common.js";
import { diff } from "./diff.js";
import { act, askFirst, tell } from "./overlays.js";

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {string | null} basedOn
 * @property {{ version: string | null, diff: string }} [conflict] how the file stood when a save was refused
 * @property {boolean} [isSaving]
 */

/** Only of files with unsaved changes, which so survive a look at another file. @type {Map<string, Draft>} */
const drafts = new Map();
let isPreviewing = false;

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/**
 * @param {string} agent
 * @param {string} path
 */
const keyOf = (agent, path) => `${agent}/${path}`;

/**
 * @param {string} agent
 * @param {string} path
 */
export const isUnsaved = (agent, path) => drafts.has(keyOf(agent, path));

/**
 * @param {string} agent
 * @param {string} path
 * @param {string | null} [over] the version to replace, if not the one that the draft began from
 */
async function save(agent, path, over) {
  const draft = drafts.get(keyOf(agent, path));
  if (!draft || draft.isSaving) return;
  const { text } = draft;
  draft.isSaving = true;
  await act(async () => {
    try {
      const { version } = await send("PUT", "file", {
        agent,
        path,
        text,
        basedOn: over === undefined ? draft.basedOn : over,
      });
      await page.reload();
      // What was typed meanwhile goes on from the version that was saved.
      Object.assign(draft, { basedOn: version, conflict: undefined });
      if (draft.text === text) drafts.delete(keyOf(agent, path));
      tell("good", t("{0} is saved.", path));
    } catch (error) {
      if (!(error instanceof Refused && error.status === 409)) throw error;
      draft.conflict = { version: error.body.version ?? null, diff: error.body.diff ?? "" };
    } finally {
      draft.isSaving = false;
    }
  });
}

/**
 * @param {string} agent
 * @param {string} path
 */
function discard(agent, path) {
  askFirst(t("Drop my edit"), t("What you have not saved will be lost."), async () =>
    drafts.delete(keyOf(agent, path)),
  );
}

/**
 * @param {string} agent
 * @param {string} path
 * @param {WorkspaceFile} file
 */
function clash(agent, path, file) {
  const { conflict, basedOn, isSaving } = drafts.get(keyOf(agent, path)) ?? { basedOn: file.version };
  if (!conflict)
    return (
      basedOn !== file.version && !isSaving && banner("warn", t("This file has changed since you began to edit it."))
    );
  const choices = h(
    "div.controls",
    null,
    button(t("Drop my edit"), () => discard(agent, path)),
    button(t("Replace it with mine"), () => save(agent, path, conflict.version), { look: "danger" }),
  );
  const problem = banner(
    "warn",
    h("strong", null, t("Not saved: the file was changed meanwhile.")),
    " ",
    t("This is what your text would do to it now. You can copy lines from here into your edit."),
  );
  return h("div.conflict", { role: "alert" }, problem, diff(conflict.diff), choices);
}

/**
 * @param {string} agent
 * @param {string} path
 * @param {WorkspaceFile} file
 */
export function editor(agent, path, file) {
  const key = keyOf(agent, path);
  const draft = drafts.get(key);
  const text = draft?.text ?? file.text ?? "";
  const oninput = withValue((own) => {
    if (own === file.text && !draft?.isSaving) drafts.delete(key);
    else drafts.set(key, Object.assign(drafts.get(key) ?? { basedOn: file.version }, { text: own }));
    page.redraw();
  });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    void save(agent, path);
  };
  const toggle = () => {
    isPreviewing = !isPreviewing;
    page.redraw();
  };
  const erase = async () => {
    await send("PUT", "file", { agent, path, text: null, basedOn: file.version });
    drafts.delete(key);
  };
  const placeholder = file.text === null && t("This file does not exist yet. Write something, and save it.");
  const head = h(
    "header.card-head",
    null,
    h("h2.clamped", null, path),
    draft && badge("warn", t("Unsaved")),
    h("span.grows"),
    h(
      "div.controls",
      null,
      button(isPreviewing ? t("Edit") : t("Preview"), toggle),
      button(t("Save"), () => save(agent, path), { look: "primary", disabled: !draft }),
    ),
  );
  const foot = h(
    "footer.editor-foot",
    null,
    h("span.quiet.grows", null, t("{0} characters", number([...text].length))),
    draft &&
      h(
        "button.link",
        {
          key: "discard",
          type: "button",
          onclick: () => discard(agent, path),
        },
        t("Drop my edit"),
      ),
    file.text !== null &&
      h(
        "button.link",
        {
          type: "button",
          onclick: () => askFirst(t("Delete"), t("Delete {0}? Its history can bring it back.", path), erase),
        },
        t("Delete"),
      ),
  );
  const area = isPreviewing
    ? h("div.preview", null, markdown(text))
    : h("textarea", { key, "aria-label": path, spellcheck: "false", placeholder, value: text, oninput });
  return h("section.card.editor", { onkeydown }, head, clash(agent, path, file), area, foot);
}
