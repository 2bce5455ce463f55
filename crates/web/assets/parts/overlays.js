// What lies over a view: one dialog, and brief messages.

import { h, onSubmit } from "../lib/dom.js";
import { page } from "../lib/state.js";
import { t } from "../lib/words.js";
import { banner, button } from "./common.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */

const TOAST_MS = { good: 4000, bad: 10_000 };

/** @type {{ key: number, title: string, body: () => Child, reload?: () => Promise<void> } | undefined} */
let dialog;
/** @type {{ tone: "good" | "bad", text: string } | undefined} */
let toast;
let opened = 0;

/**
 * @param {string} title
 * @param {() => Child} body
 * @param {() => Promise<void>} [reload] keeps it current
 */
export function openDialog(title, body, reload) {
  dialog = { key: (opened += 1), title, body, reload };
  page.redraw();
}

export const closeDialog = () => document.querySelector("dialog")?.close();

export const reloadDialog = () => dialog?.reload?.();

/**
 * A dialog that stays open, with the reason, if the gateway refuses what it submits.
 * @param {string} title
 * @param {() => Child} fields
 * @param {{ label: string, look?: string, submit: () => Promise<unknown>, aside?: Child }} action
 */
export function openForm(title, fields, { label, look = "primary", submit, aside }) {
  let problem = "";
  let isBusy = false;
  const attempt = async () => {
    if (isBusy) return;
    isBusy = true;
    await submit().then(closeDialog, (error) => (problem = error.message));
    isBusy = false;
    await page.reload();
  };
  const buttons = () =>
    h(
      "footer.controls",
      null,
      aside,
      h("span.grows"),
      button(t("Cancel"), closeDialog),
      h("button.button", { key: "submit", class: look }, label),
    );
  openDialog(title, () =>
    h(
      "form.form",
      { onsubmit: onSubmit(attempt) },
      fields(),
      problem && h("div", { role: "alert" }, banner("bad", problem)),
      buttons(),
    ),
  );
}

/**
 * @param {string} label
 * @param {string} question
 * @param {() => Promise<unknown>} submit
 */
export function askFirst(label, question, submit) {
  openForm(label, () => h("p", null, question), { label, look: "danger", submit });
}

/**
 * @param {"good" | "bad"} tone
 * @param {string} text
 */
export function tell(tone, text) {
  const own = (toast = { tone, text });
  page.redraw();
  setTimeout(() => {
    if (toast === own) toast = undefined;
    page.redraw();
  }, TOAST_MS[tone]);
}

/**
 * Does something for a button, says how that went, and shows its effect.
 * @param {() => Promise<unknown>} action
 * @param {string} [done]
 */
export async function act(action, done) {
  await action().then(
    () => done && tell("good", done),
    (error) => tell("bad", error.message),
  );
  await page.reload();
}

export function overlays() {
  const shown =
    toast && h("div.toast", { class: toast.tone }, icon(toast.tone === "good" ? "check" : "warning"), toast.text);
  return [dialog && drawDialog(dialog), h("div.toasts", { role: "status" }, shown)];
}

/** @param {NonNullable<typeof dialog>} own */
function drawDialog(own) {
  const props = {
    key: own.key,
    "aria-label": own.title,
    created: (/** @type {HTMLDialogElement} */ element) => element.showModal(),
    onclose() {
      if (dialog === own) dialog = undefined;
      page.redraw();
    },
  };
  const head = h(
    "header.card-head",
    null,
    h("h2", null, own.title),
    button(t("Close"), closeDialog, { picture: "close", look: "bare" }),
  );
  return h("dialog", props, head, h("div.dialog-body", null, own.body()));
}
