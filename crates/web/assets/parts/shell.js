// The frame around every view, and the door before it.

import { signOut } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link, page, state } from "../lib/state.js";
import { LANGUAGES, language, setLanguage, t } from "../lib/words.js";
import { banner, button, select } from "./common.js";
import { icon } from "./icons.js";
import { act, overlays } from "./overlays.js";

const THEME = "yabby.theme";

export const SECTIONS = /** @type {const} */ ({
  overview: "Overview",
  chat: "Chat",
  conversations: "Conversations",
  context: "Context",
  workspace: "Workspace",
  schedule: "Schedule",
  usage: "Usage",
  access: "Access",
});

/** @typedef {keyof typeof SECTIONS} Section */

let isMenuOpen = false;

/** @param {boolean} isOpen */
export function showMenu(isOpen) {
  isMenuOpen = isOpen;
  page.redraw();
}

export const theme = () => localStorage.getItem(THEME) ?? "system";

const logo = () => h("img.logo", { src: "/page/assets/icon.svg", alt: "" });

function settings() {
  const then = (/** @type {(value: string) => void} */ keep) => (/** @type {string} */ value) => {
    keep(value);
    page.redraw();
  };
  /** @type {[string, string][]} */
  const themes = [
    ["system", t("Automatic")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return h(
    "div.settings",
    null,
    select(t("Language"), language, Object.entries(LANGUAGES), then(setLanguage)),
    select(
      t("Theme"),
      theme(),
      themes,
      then((value) => localStorage.setItem(THEME, value)),
    ),
  );
}

/**
 * @param {Section} section
 * @param {import("../lib/dom.js").Child} view
 */
export function shell(section, view) {
  const waiting = state.activity.approvals.length + state.activity.pairingRequests;
  const count = waiting > 0 && h("span.count", { title: t("Waiting for you") }, waiting);
  const entry = (/** @type {Section} */ own) =>
    h(
      "a",
      { href: link(own), "aria-current": own === section && "page", onclick: () => showMenu(false) },
      icon(own),
      t(SECTIONS[own]),
      own === "access" && count,
    );
  const toggle = {
    type: "button",
    "aria-label": waiting > 0 && !isMenuOpen ? `${t("Menu")} (${waiting})` : t("Menu"),
    "aria-expanded": String(isMenuOpen),
    onclick: () => showMenu(!isMenuOpen),
  };
  const pulse = h(
    "span.pulse",
    { class: state.isOffline ? "bad" : "good" },
    state.isOffline ? t("Offline") : t("Live"),
  );
  const sidebar = h(
    "aside.sidebar",
    { class: isMenuOpen && "open" },
    h(
      "div.brand",
      null,
      logo(),
      h("strong", null, "Yabby"),
      pulse,
      h("button.button.bare.menu", toggle, icon(isMenuOpen ? "close" : "menu"), !isMenuOpen && count),
    ),
    h("nav.sections", { "aria-label": t("Sections") }, /** @type {Section[]} */ (Object.keys(SECTIONS)).map(entry)),
    h(
      "div.sidebar-foot",
      null,
      settings(),
      button(t("Sign out"), () => act(signOut), { picture: "leave", look: "plain" }),
    ),
  );
  const offline =
    state.isOffline && h("div.offline", { role: "alert" }, t("The gateway cannot be reached. Trying again…"));
  const skip = h(
    "button.skip",
    { type: "button", onclick: () => document.querySelector("h1")?.focus() },
    t("Skip to content"),
  );
  return [skip, sidebar, h("main", { class: isMenuOpen && "covered" }, offline, view), overlays()];
}

/** @param {string} problem why a link has not worked, if one was opened */
export function door(problem) {
  const box = h(
    "div.card.door-box",
    null,
    logo(),
    h("h1", null, t("Sign in to Yabby")),
    problem && h("div", { role: "alert" }, banner("warn", problem)),
    h("p.quiet", null, t("Run this where Yabby runs, and open the link that it prints.")),
    h("pre.output", null, "yabby dashboard"),
    settings(),
  );
  return h("main.door", null, box);
}
