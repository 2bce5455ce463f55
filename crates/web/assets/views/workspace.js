// An agent's Markdown files, their history, and the skills that it has proposed.

import { get, send } from "../lib/api.js";
import { h, withValue } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { chosenAgent, link, linkWith } from "../lib/state.js";
import { named, t } from "../lib/words.js";
import { agentPicker, badge, banner, button, card, heading, searchBox } from "../parts/common.js";
import { diff } from "../parts/diff.js";
import { editor, isUnsaved } from "../parts/editor.js";
import { icon } from "../parts/icons.js";
import { act, openForm } from "../parts/overlays.js";
import { whyButton } from "../parts/why.js";

const FIRST_FILE = "SOUL.md";
const UNDO = /^undo of (\d+)$/;

/** @type {Record<string, import("../lib/words.js").Words>} */
const CAUSES = { editor: "You, on this page", dreaming: "Nightly consolidation" };

export const REST_MS = 1000;

/** @param {Params} params */
export async function load(params) {
  const [agent, path] = [chosenAgent(params), params.path ?? FIRST_FILE];
  const [files, file, { proposals }] = await Promise.all([
    get("files", { agent: agent.id, q: params.q }),
    // One file that cannot be read must not hide the others.
    get("file", { agent: agent.id, path }).catch((error) => (error.status === 400 ? error : Promise.reject(error))),
    send("POST", "memory", { agent: agent.id, action: "proposals" }),
  ]);
  return { agent, path, files, file, proposals };
}

/** @param {{ agent: AgentCard, path: string, files: Files, file: WorkspaceFile | Error, proposals: Proposal[] }} data */
export function draw({ agent, path, files, file, proposals }) {
  const create = button(t("New file"), () => askForPath(agent.id), { picture: "plus" });
  return [
    heading(
      t("Workspace"),
      t("The files that make {0} what it is. An edit counts from the next message.", agent.name ?? agent.id),
      agentPicker(agent),
      create,
    ),
    proposals.length > 0 &&
      card(t("Proposed skills"), badge("warn", String(proposals.length)), proposals.map(proposal)),
    h(
      "div.split",
      null,
      fileList(files, agent.id, path),
      h(
        "div.column",
        null,
        file instanceof Error ? banner("bad", file.message) : [editor(agent.id, path, file), history(agent.id, file)],
      ),
    ),
  ];
}

/** @param {string} agent */
function askForPath(agent) {
  let path = "";
  const input = {
    required: true,
    autofocus: true,
    placeholder: "memory/notes/trips.md",
    autocapitalize: "off",
    oninput: withValue((own) => (path = own.trim())),
  };
  const submit = async () => {
    const whole = /\.md$/i.test(path) ? path : `${path}.md`;
    await get("file", { agent, path: whole });
    location.assign(link("workspace", { agent, path: whole }));
  };
  openForm(t("New file"), () => h("label.field", null, t("Its path in the workspace"), h("input", input)), {
    label: t("Open"),
    submit,
  });
}

/**
 * @param {Files} files
 * @param {string} agent
 * @param {string} open
 */
function fileList({ promptFiles, others, unlisted }, agent, open) {
  const entry = (/** @type {string} */ path, exists = true) => {
    const props = {
      key: path,
      href: linkWith({ agent, path }),
      title: path,
      class: !exists && "absent",
      "aria-current": path === open && "true",
    };
    return h(
      "a.entry",
      props,
      h("span.clamped.grows", null, path),
      isUnsaved(agent, path) ? h("span.dot", { title: t("Unsaved") }) : !exists && icon("plus"),
    );
  };
  return h(
    "nav.card.entries.file-list",
    { "aria-label": t("Files") },
    searchBox(t("Find a file")),
    promptFiles.length > 0 && h("h2", null, t("In the prompt")),
    promptFiles.map(([path, exists]) => entry(path, exists)),
    others.length > 0 && h("h2", null, t("Notes and skills")),
    others.map((path) => entry(path)),
    unlisted > 0 && h("p.quiet", null, t("and {0} more", unlisted)),
    promptFiles.length + others.length === 0 && h("p.quiet", null, t("Nothing found")),
  );
}

/** @param {string} cause */
function authorOf(cause) {
  const undone = cause.match(UNDO)?.[1];
  if (undone) return t("Undo of #{0}", undone);
  return Object.hasOwn(CAUSES, cause) ? named(CAUSES, cause) : t("The agent ({0})", cause);
}

/**
 * @param {string} agent
 * @param {WorkspaceFile} file
 */
function history(agent, { history, of }) {
  const each = history.map(({ number, at, cause, isUndone, turn, diffs }) => {
    const undo = () =>
      act(() => send("POST", "memory", { agent, of, action: "undo", number }), t("Change #{0} is undone.", number));
    const line = h(
      "summary",
      null,
      h("span.quiet", null, `#${number}`),
      h("strong", null, authorOf(cause)),
      h("span.gist", null, when(at)),
      isUndone && badge("quiet", t("Undone")),
      icon("next"),
    );
    const actions = h(
      "div.controls",
      null,
      !isUndone && button(t("Undo this change"), undo, { picture: "undo" }),
      turn && whyButton(turn),
    );
    return h("details.fold", { key: number }, line, h("div.fold-body", null, diffs.map(diff), actions));
  });
  return card(
    t("History"),
    null,
    each.length
      ? each
      : h(
          "p.row.quiet",
          null,
          t("Changes that you save here, and those that the agent makes, are listed and can be undone."),
        ),
  );
}

/** @param {Proposal} proposal */
function proposal({ code, why, session, turns, patch }) {
  const decide = (/** @type {boolean} */ isApproved) => () =>
    act(
      () => send("POST", "memory", { action: "decide", code, isApproved }),
      isApproved ? t("{0} is written.", patch.path) : t("The proposal is dropped."),
    );
  const origin =
    turns.length > 0 &&
    h("a", { href: link("transcript", { key: session, from: turns[0][0] }) }, t("See where it was learnt"));
  const actions = h(
    "div.controls",
    null,
    button(t("Approve"), decide(true), { look: "primary" }),
    button(t("Reject"), decide(false)),
    origin,
  );
  return h("div.proposal", { key: code }, h("p", null, why), diff(patch.diff), actions);
}
