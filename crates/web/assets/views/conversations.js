// Every agent's conversations, as a list or as what a search has found.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { adjust, link, state } from "../lib/state.js";
import { t } from "../lib/words.js";
import { agentOptions, banner, empty, heading, pager, searchBox, segments, select } from "../parts/common.js";
import { conversationRow } from "../parts/conversation.js";

export const REST_MS = 1500;

/** @param {Params} params */
export function load({ q, agent, kind, skip }) {
  return q ? get("search", { q, agent }) : get("conversations", { agent, kind, skip });
}

/**
 * @param {Listing | Findings} data
 * @param {Params} params
 */
export function draw(data, params) {
  const agents = select(t("Agent"), params.agent ?? "", [["", t("All agents")], ...agentOptions()], (agent) =>
    adjust({ agent, skip: "" }),
  );
  /** @type {[string, string][]} */
  const kinds = [
    ["", t("All")],
    ["chat", t("Chats")],
    ["job", t("Jobs")],
    ["heartbeat", t("Heartbeats")],
    ["subagent", t("Sub-agents")],
  ];
  return [
    heading(
      t("Conversations"),
      t("Everything that your agents have been told, and what they did about it."),
      state.activity.agents.length > 1 && agents,
    ),
    h(
      "div.toolbar",
      null,
      searchBox(t("Search messages")),
      !params.q && segments(t("Kind"), "kind", params.kind ?? "", kinds),
    ),
    "hits" in data ? findings(data, params.q ?? "") : listing(data, params),
  ];
}

/**
 * @param {Listing} listing
 * @param {Params} params
 */
function listing({ conversations, more }, params) {
  const start = h("a.button.primary", { href: link("chat") }, t("Start a chat"));
  const none = empty(
    "conversations",
    t("No conversations here yet"),
    t("They appear as people write to your agents, and as jobs run."),
    start,
  );
  return [
    h("div.card", null, conversations.length ? conversations.map((one) => conversationRow(one)) : none),
    pager(params, more),
  ];
}

/**
 * @param {Findings} findings
 * @param {string} words
 */
function findings({ hits, isPartial }, words) {
  const each = hits.map(({ conversation, turn, at, excerpt }) =>
    conversationRow(conversation, { turn, at, text: marked(excerpt, words) }),
  );
  const none = empty("search", t("Nothing found"), t("A message must have every word. Try fewer, or whole words."));
  return [
    isPartial && banner("busy", t("Messages are still being indexed, so some may be missing.")),
    h("div.card", null, hits.length ? each : none),
  ];
}

/**
 * @param {string} text
 * @param {string} words
 */
function marked(text, words) {
  const any = words
    .trim()
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .split(/\s+/)
    .join("|");
  return text.split(new RegExp(`(${any})`, "i")).map((part, at) => (at % 2 ? h("mark", null, part) : part));
}
