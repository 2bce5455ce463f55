// How a conversation is named, and its line in a list.

import { h } from "../lib/dom.js";
import { number, when } from "../lib/format.js";
import { agentName, agentOf, link, mainSession } from "../lib/state.js";
import { t } from "../lib/words.js";
import { badge, outcomeBadge, rowParts } from "./common.js";
import { icon } from "./icons.js";

const PICTURES = /** @type {const} */ ({ chat: "chat", job: "schedule", heartbeat: "pulse", subagent: "branch" });

/** @param {Conversation} conversation */
export function titleOf({ key, kind, title, audience }) {
  if (title) return title;
  if (kind === "heartbeat") return t("Heartbeat");
  if (kind === "subagent") return t("Sub-agent");
  if (key === mainSession(agentOf(key))) return t("You");
  return (kind === "chat" && audience.kind === "guest" && audience.name) || key.split(":").slice(2).join(":");
}

/** @param {Conversation} conversation */
export function badgesOf({ key, audience, endedAt, state }) {
  return [
    h("span.quiet", null, agentName(agentOf(key))),
    audience.kind !== "owner" && badge("quiet", audience.kind === "guest" ? t("Guest") : t("Group")),
    state ? outcomeBadge(state) : endedAt && badge("quiet", t("Ended")),
  ];
}

/**
 * @param {Conversation} conversation
 * @param {Query} [more]
 */
export const linkTo = ({ key, id }, more) => link("transcript", { key, id, ...more });

/** @param {number} turns */
export const turnCount = (turns) => (turns === 1 ? t("1 turn") : t("{0} turns", number(turns)));

/**
 * @param {Conversation} conversation
 * @param {{ turn: string, at: string, text: import("../lib/dom.js").Child }} [found] by a search
 */
export function conversationRow(conversation, found) {
  const parts = rowParts(
    h("span.tile", null, icon(PICTURES[conversation.kind])),
    [h("bdi", null, titleOf(conversation)), badgesOf(conversation)],
    h("span.clamped", { dir: "auto" }, found?.text ?? conversation.preview),
    h(
      "div.stacked",
      null,
      when(found?.at ?? conversation.updatedAt),
      !found && h("span", null, turnCount(conversation.turns)),
    ),
  );
  return h("a.row", { key: found?.turn ?? conversation.id, href: linkTo(conversation, { from: found?.turn }) }, parts);
}
