// The next prompt of a session, as a bar of its layers.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cacheShare, compact, fromNow, number, percent, promptTokens, span } from "../lib/format.js";
import { agentName, agentOf, chosenAgent, link, mainSession, page } from "../lib/state.js";
import { named, t } from "../lib/words.js";
import { agentPicker, badge, banner, card, figure, heading, select } from "../parts/common.js";
import { titleOf } from "../parts/conversation.js";
import { icon } from "../parts/icons.js";

/** @import { Words } from "../lib/words.js" */

// Working out a prompt runs the agent's hooks, so it is not done idly.
export const IGNORES_TICKS = true;
export const REST_MS = 2000;

/** @type {Record<string, Words>} */
const NAMES = {
  tools: "Tools",
  core: "Core",
  skills: "Skills",
  aliases: "Aliases",
  protocol: "Protocol",
  workspace: "Shared files",
  private: "Private files",
  hooks: "Hooks",
  runtime: "Runtime",
  history: "History",
  inbound: "Next message",
};
/** @type {Record<string, Words>} */
const PURPOSES = {
  tools: "What the agent may call. It changes with the tool policy.",
  core: "Yabby's own rules. They change only with a release.",
  skills: "A line for each skill. The agent reads the rest when it needs it.",
  aliases: "Short names for models, from the config.",
  protocol: "How to stay silent, quote a message and send a file.",
  workspace: "The files that every conversation with this agent gets.",
  private: "The files that only this audience gets.",
  hooks: "What your hooks have added.",
  runtime: "The agent, its model, the host and the time zone.",
  history: "The conversation so far, as the model is sent it.",
  inbound: "The time, the sender and their words.",
};
/** @type {Record<string, Words>} */
const ROLES = { user: "User", assistant: "Agent", tool: "Tool result" };

let chosen = "workspace";

/** @param {Params} params */
export async function load(params) {
  const agent = chosenAgent({ agent: params.key ? agentOf(params.key) : params.agent });
  const key = params.key ?? mainSession(agent.id);
  const [context, { conversations }] = await Promise.all([
    get("context", { key }),
    get("conversations", { agent: agent.id, kind: "chat" }),
  ]);
  return { agent, key, context, conversations };
}

/** @param {Layer} layer */
const idOf = ({ name, isShared }) => (name === "workspace" && !isShared ? "private" : name);

/** Hooks can add on both sides of the boundary. @param {Layer} layer */
const keyOf = (layer) => (layer.name === "hooks" ? `hooks ${layer.isShared}` : idOf(layer));

/** @param {Layer[]} layers */
const sum = (layers) => layers.reduce((total, { tokens }) => total + tokens, 0);

/** @param {Layer} layer */
function choosing(layer) {
  const onclick = () => {
    chosen = keyOf(layer);
    page.redraw();
    queueMicrotask(() => document.querySelector(".layer-text .card-head")?.scrollIntoView({ block: "nearest" }));
  };
  return {
    key: keyOf(layer),
    type: "button",
    class: `layer-${idOf(layer)}`,
    "aria-pressed": String(chosen === keyOf(layer)),
    onclick,
  };
}

/** @param {{ agent: AgentCard, key: string, context: Context, conversations: Conversation[] }} data */
export function draw({ agent, key, context, conversations }) {
  const { layers, changesNext } = context;
  const sessions = new Map([
    [key, key],
    [mainSession(agent.id), t("You")],
  ]);
  for (const one of conversations) if (!one.endedAt) sessions.set(one.key, titleOf(one));
  const picker =
    sessions.size > 1 &&
    select(t("Conversation"), key, [...sessions], (own) => location.assign(link("context", { key: own })));
  const layer = layers.find((own) => keyOf(own) === chosen) ?? layers[0];
  return [
    heading(
      t("Context"),
      t("What {0} will be sent with the next message. Token counts are estimates.", agentName(agent.id)),
      agentPicker(agent),
      picker,
    ),
    spoilt(layers, agent.id),
    changesNext && banner("busy", t("The next request will miss the cache, because of a change in {0}.", changesNext)),
    figures(context),
    h("div.card.padded", null, bar(layers)),
    h("div.split", null, legend(layers), reader(layer, agent.id)),
  ];
}

/**
 * @param {string} agent
 * @param {string} path
 */
const editLink = (agent, path) => h("a", { href: link("workspace", { agent, path }) }, t("Edit {0}", path));

/**
 * @param {Layer[]} layers
 * @param {string} agent
 */
function spoilt(layers, agent) {
  const parts = layers.filter(({ name }) => name === "workspace").flatMap((layer) => layer.parts);
  return parts.map(({ name, presence: { state, detail = "" } }) => {
    if (state === "unreadable") return banner("bad", t("{0} cannot be read: {1}", name, detail));
    return (
      state === "cut" &&
      banner(
        "warn",
        t("{0} has {1} characters, and is cut to fit. The agent does not see its middle.", name, number(+detail)),
        " ",
        editLink(agent, name),
      )
    );
  });
}

/** @param {CacheMiss} miss */
function causeOf({ cause, detail = "" }) {
  if (cause === "prefixChanged") return t("The prompt changed at {0}", detail);
  if (cause === "modelChanged") return t("The model changed to {0}", detail);
  if (cause === "expired") return t("The cache had expired after a pause of {0}", span(+detail, true));
  if (cause === "firstRequest") return t("It was the conversation's first request");
  if (cause === "compacted") return t("The history had been summarised");
  return t("Nothing had changed, but the provider reported little or nothing cached");
}

/** @param {Context} context */
function figures({ layers, window, lastUsage, lastMiss }) {
  const total = sum(layers);
  const room = window
    ? [
        t("{0} of the window of {1}", percent(total / window), compact(window)),
        h("div.meter", { vars: { share: Math.min(total / window, 1) } }),
      ]
    : null;
  return h(
    "div.figures",
    null,
    figure(t("Next prompt"), t("{0} tokens", compact(total)), room),
    figure(
      t("Last request"),
      lastUsage ? t("{0} cached", percent(cacheShare(lastUsage))) : "–",
      lastUsage ? t("of {0} tokens", compact(promptTokens(lastUsage))) : t("None has been sent yet"),
    ),
    h(
      "div.figure.wide",
      null,
      figure(
        t("Last cache miss"),
        lastMiss ? fromNow(lastMiss.at) : "–",
        lastMiss ? causeOf(lastMiss) : t("None lately"),
      ).children,
    ),
  );
}

/** @param {Layer[]} layers */
function bar(layers) {
  const side = (/** @type {boolean} */ isShared) => {
    const own = layers.filter((layer) => layer.isShared === isShared && layer.tokens > 0);
    // The list below is the same choice for the keyboard.
    const each = own.map((layer) => {
      const label = `${named(NAMES, idOf(layer))}: ${t("{0} tokens", number(layer.tokens))}`;
      return h(
        "button.slice",
        { ...choosing(layer), tabindex: -1, title: label, "aria-label": label, vars: { size: layer.tokens } },
        h("span", null, named(NAMES, idOf(layer))),
      );
    });
    return h("div.side", { vars: { size: sum(own) } }, each);
  };
  const shared = sum(layers.filter(({ isShared }) => isShared));
  const captions = [
    t("Shared by all conversations: {0}", compact(shared)),
    t("This conversation's own: {0}", compact(sum(layers) - shared)),
  ];
  return [
    h("div.layers", null, side(true), h("div.boundary", { title: t("Cache boundary") }), side(false)),
    h(
      "div.captions.quiet",
      null,
      captions.map((caption) => h("span", null, caption)),
    ),
  ];
}

/** @param {Layer[]} layers */
function legend(layers) {
  const total = sum(layers);
  const each = layers.map((layer, at) => [
    !layer.isShared && layers[at - 1]?.isShared && h("div.divider", null, t("Cache boundary")),
    h(
      "button.entry",
      choosing(layer),
      h("span.swatch"),
      h("span.grows", null, named(NAMES, idOf(layer))),
      h("span.amount", null, number(layer.tokens)),
      h("span.amount.quiet", null, percent(layer.tokens / total)),
    ),
  ]);
  return h("div.card.entries", { role: "group", "aria-label": t("Layers") }, each);
}

/** @param {Part["presence"]} presence */
function presenceBadge({ state }) {
  return {
    whole: null,
    cut: badge("warn", t("Cut")),
    missing: badge("warn", t("Missing")),
    unreadable: badge("bad", t("Unreadable")),
    leftOut: badge("quiet", t("Left out")),
  }[state];
}

/**
 * @param {Layer} layer
 * @param {string} agent
 */
function reader(layer, agent) {
  const id = idOf(layer);
  const parts = layer.parts
    .toSorted((a, b) => Number(!a.text) - Number(!b.text))
    .filter(({ name }) => name || id !== "workspace");
  const each = parts.map((part, at) => {
    const text = id === "tools" && part.text ? JSON.stringify(JSON.parse(part.text), null, 2) : part.text;
    const body = text ? h("pre.output", { tabindex: 0 }, text) : h("p.quiet", null, String(part.presence.detail ?? ""));
    if (!part.name) return h("div.fold-body", null, body);
    const gist = h(
      "span.gist",
      null,
      id === "history" ? part.text.slice(0, 200) : !part.text && String(part.presence.detail ?? ""),
    );
    const line = h(
      "summary",
      null,
      h("strong", null, id === "history" ? named(ROLES, part.name) : part.name),
      gist,
      presenceBadge(part.presence),
      part.tokens > 0 && h("span.amount.quiet", null, number(part.tokens)),
      icon("next"),
    );
    const edit = id === "workspace" && part.name.endsWith(".md") && editLink(agent, part.name);
    return h(
      "details.fold",
      { key: `${id} ${id === "history" ? at : part.name}`, open: layer.name === "workspace" && text !== "" },
      line,
      h("div.fold-body", null, body, edit),
    );
  });
  return h("div.layer-text", null, card(named(NAMES, id), h("span.quiet", null, named(PURPOSES, id)), each));
}
