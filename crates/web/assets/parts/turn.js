// One turn of a transcript: what was said, the calls that it led to, and the answer.

import { h } from "../lib/dom.js";
import { cacheShare, compact, dayAndTime, percent, promptTokens, when } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { state } from "../lib/state.js";
import { named, t } from "../lib/words.js";
import { attachment } from "./attachment.js";
import { badge } from "./common.js";
import { icon } from "./icons.js";
import { whyButton } from "./why.js";

/** @import { Child } from "../lib/dom.js" */

const GIST_CHARS = 160;

/** @type {Record<string, import("../lib/words.js").Words>} */
const SOURCES = {
  startup: "Daily notes",
  hook: "From a hook",
  skill: "Skill",
  approved_call: "Approved call",
  sub_agent: "Sub-agent",
  lapse: "Not approved in time",
  stop: "Stopped",
  summary: "Summary",
  loop: "Going in circles",
  note: "Context",
  heartbeat: "Heartbeat",
  errand: "Job",
};

/**
 * @param {Turn} turn
 * @param {Conversation | null} conversation
 * @param {{ isMarked?: boolean, more?: Child }} [options] `more` follows its steps
 */
export function drawTurn(turn, conversation, { isMarked, more } = {}) {
  const isRunning = state.activity.running.some(({ id }) => id === turn.id);
  const steps = turn.steps.map((step) => drawStep(step, conversation, isRunning));
  const { usage } = turn;
  const cost =
    turn.model &&
    t("{0} in, {1} cached, {2} out", compact(promptTokens(usage)), percent(cacheShare(usage)), compact(usage.output));
  const facts = h(
    "footer.turn-facts",
    null,
    when(turn.at, dayAndTime(turn.at)),
    cost && h("span", { title: turn.model }, cost),
    whyButton(turn.id),
  );
  return h("article.turn", { key: turn.id, class: isMarked && "marked" }, steps, more, facts);
}

/**
 * @param {string} text
 * @param {Child[]} files
 * @param {string | null} [sender]
 */
export function said(text, files, sender) {
  const bubble = text && h("div.bubble", { dir: "auto" }, text);
  return h(
    "div.said",
    null,
    sender && h("bdi.sender", null, sender),
    bubble,
    files.length > 0 && h("div.files", null, files),
  );
}

/**
 * @param {Step} step
 * @param {Conversation | null} conversation
 * @param {boolean} isRunning
 */
function drawStep(step, conversation, isRunning) {
  const files = "files" in step ? step.files.map((path) => attachment(path, conversation)) : [];
  switch (step.type) {
    case "user":
      return said(step.text, files, step.sender);
    case "answer":
      return h("div.answer", null, markdown(step.text), files.length > 0 && h("div.files", null, files));
    case "silence":
      return h("p.aside", null, t("The agent had nothing to say."));
    case "prompted":
      return folded("info", t("From Yabby"), step.text, null, block(step.text));
    case "call":
      return drawCall(step, isRunning);
    case "context": {
      const label = named(SOURCES, step.source ?? "note");
      if (step.source === "stop") return h("p.aside", null, label);
      const wasDelivered = step.source === "heartbeat" || step.source === "errand";
      if (wasDelivered) return h("div.answer", null, badge("quiet", label), markdown(step.text));
      return folded(step.source === "approved_call" ? "tool" : "info", label, step.text, null, block(step.text));
    }
  }
}

/** @param {string} text */
const block = (text) => h("pre.output", { tabindex: 0 }, text);

/**
 * @param {import("./icons.js").Icon} picture
 * @param {string} title
 * @param {string} gist
 * @param {Child} status
 * @param {Child[]} body
 */
function folded(picture, title, gist, status, ...body) {
  const line = h(
    "summary",
    null,
    icon(picture),
    h("strong", null, title),
    h("span.gist", null, gist.slice(0, GIST_CHARS)),
    status,
    icon("next"),
  );
  return h("details.fold", null, line, h("div.fold-body", null, body));
}

/**
 * @param {CallStep} call
 * @param {boolean} isRunning
 */
function drawCall(call, isRunning) {
  const fields = fieldsOf(call.arguments);
  const list = h(
    "dl.arguments",
    null,
    fields.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
  );
  const result = call.result !== null && block(call.result);
  return folded("tool", call.name, fields[0]?.[1] ?? "", callStatus(call, isRunning), list, result);
}

/**
 * @param {CallStep} call
 * @param {boolean} isRunning
 */
function callStatus({ result, isError, neededApproval }, isRunning) {
  if (result === null) return isRunning ? badge("busy", t("Running")) : badge("quiet", t("No result"));
  if (neededApproval) return badge("warn", t("Asked first"));
  return isError && badge("bad", t("Failed"));
}

/**
 * A model's arguments need not be JSON.
 * @param {string} written
 * @returns {string[][]}
 */
function fieldsOf(written) {
  try {
    return Object.entries(JSON.parse(written)).map(([name, value]) => [
      name,
      typeof value === "string" ? value : JSON.stringify(value),
    ]);
  } catch {
    return [["", written]];
  }
}
