// The story of one turn, as `yabby why` tells it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatTime, when } from "../lib/format.js";
import { language, t } from "../lib/words.js";
import { banner } from "./common.js";
import { icon } from "./icons.js";
import { act, openDialog } from "./overlays.js";

/** @type {Record<string, import("./icons.js").Icon | undefined>} */
const PICTURES = {
  scheduled: "schedule",
  received: "chat",
  admitted: "access",
  refused: "close",
  routed: "branch",
  queued: "schedule",
  model: "context",
  tool: "tool",
  incident: "warning",
  cost: "usage",
  delivery: "send",
};

/** @param {string} id of an inbox row, or a turn */
export function whyButton(id) {
  return h("button.link", { type: "button", onclick: () => void act(() => open(id)) }, t("Why?"));
}

/** @param {string} id */
async function open(id) {
  /** @type {Story} */
  let story = await get("why", { about: id, language });
  const reload = async () => void (story = await get("why", { about: id, language }).catch(() => story));
  openDialog(t("What happened"), () => draw(story), reload);
}

/** @param {Story} story */
function draw({ subject, steps, ending }) {
  const exactly = (/** @type {string} */ at) => formatTime(at, { timeStyle: "medium", hourCycle: "h23" });
  const each = steps.map(({ at, stage, text }) =>
    h(
      "li",
      { class: (stage === "refused" || stage === "incident") && "warn" },
      icon(PICTURES[stage] ?? "info"),
      h("p", null, text),
      at && when(at, exactly(at)),
    ),
  );
  return [h("strong", null, subject), h("ol.story", null, each), banner("quiet", ending)];
}
