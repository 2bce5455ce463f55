// One conversation, with the way up to its parent and down to its sub-agents.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { agentName, agentOf, link } from "../lib/state.js";
import { t } from "../lib/words.js";
import { card, empty, heading } from "../parts/common.js";
import { badgesOf, conversationRow, linkTo, titleOf, turnCount } from "../parts/conversation.js";
import { icon } from "../parts/icons.js";
import { drawTurn } from "../parts/turn.js";

export const SECTION = "conversations";

/** @param {Params} params */
export const load = ({ key, id, from, until }) => get("transcript", { key, id, from, until });

/**
 * @param {Transcript} transcript
 * @param {Params} params
 */
export function draw({ conversation, parent, children, turns, earlier, later }, { key = "", from, until }) {
  const back = h("a.crumb", { href: link("conversations") }, icon("back"), t("Conversations"));
  const none = empty(
    "conversations",
    t("Nothing has been said here yet"),
    t("Its first turn will appear as soon as it begins."),
  );
  if (!conversation) return [back, heading(agentName(agentOf(key)), key), h("div.card", null, none)];

  const facts = h(
    "span.facts",
    null,
    badgesOf(conversation),
    h("span", null, turnCount(conversation.turns)),
    h("code", null, conversation.key),
  );
  const inspect =
    !conversation.endedAt &&
    h("a.button", { href: link("context", { key: conversation.key }) }, icon("context"), t("See the context"));
  // A page that was reached from below, or from the list, begins at its end.
  const created = (/** @type {Element} */ list) =>
    from ? scrollTo(0, 0) : turns.length > 3 && list.lastElementChild?.scrollIntoView({ block: "end" });
  const messages = h(
    "div.card.messages",
    { key: `${conversation.id} ${from} ${until}`, created },
    earlier &&
      h("a.button.earlier", { key: "earlier", href: linkTo(conversation, { until: earlier }) }, t("Earlier messages")),
    turns.length ? turns.map((turn) => drawTurn(turn, conversation, { isMarked: turn.id === from })) : none,
    later && h("a.button.earlier", { key: "later", href: linkTo(conversation, { from: later }) }, t("Later messages")),
  );
  const family = [
    parent && card(t("Started by"), null, conversationRow(parent)),
    children.length > 0 &&
      card(
        t("Sub-agents"),
        null,
        children.map((child) => conversationRow(child)),
      ),
  ];
  return [
    back,
    heading(h("bdi", null, titleOf(conversation)), facts, inspect),
    h("div.reading", null, family.some(Boolean) && h("div.column.family", null, family), messages),
  ];
}
