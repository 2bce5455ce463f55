// What all views share, and the two things that they can ask of the page.

import { encode } from "./api.js";

const AGENT = "yabby.agent";

export const state = {
  /** @type {Activity} */
  activity: { now: "", agents: [], running: [], approvals: [], pairingRequests: 0 },
  /** How far the gateway's clock is ahead of this one, in milliseconds. */
  skew: 0,
  isOffline: false,
};

/** `main.js` fills these in. */
export const page = {
  /** Draws again from what is loaded. */
  redraw() {},
  /** Loads the view's data again, and draws that. */
  async reload() {},
};

/** The address is `#/<view>?<params>`. */
export function route() {
  const [, name = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { name, params: /** @type {Params} */ (Object.fromEntries(new URLSearchParams(query))) };
}

/**
 * @param {string} view
 * @param {Query} [params]
 */
export const link = (view, params = {}) => `#/${view}${encode(params)}`;

/**
 * The address of this view with some of its parameters changed.
 * @param {Query} changes
 */
export const linkWith = (changes) => link(route().name, { ...route().params, ...changes });

/**
 * Goes there without adding to the browser's history.
 * @param {Query} changes
 */
export const adjust = (changes) => location.replace(linkWith(changes));

/**
 * The agent that the address names, or else the one that was last looked at.
 * @param {Params} params
 */
export function chosenAgent(params) {
  const { agents } = state.activity;
  const named = (/** @type {unknown} */ id) => agents.find((agent) => agent.id === id);
  const agent =
    named(params.agent) ?? named(localStorage.getItem(AGENT)) ?? agents.find((own) => own.isDefault) ?? agents[0];
  localStorage.setItem(AGENT, agent.id);
  return agent;
}

/** @param {string} id */
export const agentName = (id) => state.activity.agents.find((agent) => agent.id === id)?.name ?? id;

/** @param {string} sessionKey */
export const agentOf = (sessionKey) => sessionKey.split(":")[1];

/** @param {string} agent */
export const mainSession = (agent) => `agent:${agent}:main`;
