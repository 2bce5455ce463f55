// A tool call that waits for an answer, with the buttons that give one.

import { h } from "../lib/dom.js";
import { say } from "../lib/exchanges.js";
import { fromNow } from "../lib/format.js";
import { agentName, agentOf, page } from "../lib/state.js";
import { t } from "../lib/words.js";
import { button } from "./common.js";
import { icon } from "./icons.js";
import { act, tell } from "./overlays.js";

/** The codes whose answer is on its way. @type {Set<string>} */
const answering = new Set();

/** @param {Approval} approval */
export function approvalCard(approval) {
  const { code, tool, reason, requester, sessionKey, expiresAt } = approval;
  const agent = agentOf(sessionKey);
  const fields = approval.arguments.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]);
  const asker = !requester.startsWith("terminal:") && t("Asked by {0}", requester);
  const title = t("{0} wants to run {1}", agentName(agent), tool);
  return h(
    "section.approval",
    { key: code, "aria-label": title },
    h("h2", null, icon("access"), title),
    h("dl.arguments", null, fields),
    h("p.quiet", null, [reason, asker, t("Expires {0}", fromNow(expiresAt))].filter(Boolean).join(" · ")),
    approval.isForRequester
      ? h("p", null, t("Only {0} can confirm this, in their own chat.", requester))
      : buttons(approval),
  );
}

/** @param {Approval} approval */
function buttons({ code, sessionKey, isEachTime }) {
  const answer = (/** @type {string} */ word) => async () => {
    answering.add(code);
    page.redraw();
    await act(async () => tell("good", await say(agentOf(sessionKey), `/approve ${code} ${word}`, [], false)));
    answering.delete(code);
    page.redraw();
  };
  const disabled = answering.has(code);
  return h(
    "div.controls",
    null,
    button(t("Allow once"), answer("once"), { look: "primary", disabled }),
    !isEachTime && button(t("Always allow"), answer("always"), { disabled }),
    button(t("Deny"), answer("deny"), { disabled }),
  );
}
