// Line drawings on a grid of 24.

import { h } from "../lib/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const PATHS = {
  overview: "M4 4h7v9H4zM14 4h6v5h-6zM14 12h6v8h-6zM4 16h7v4H4z",
  chat: "M5 5h14a1 1 0 0 1 1 1v10a1 1 0 0 1-1 1h-9l-4 4v-4H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1z",
  conversations: "M4 4h12v9H9l-3 3v-3H4zM19 9h1v9h-2v3l-3-3h-5v-1",
  context: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  workspace: "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h5",
  schedule: `${RING}M12 7v5l3 2`,
  usage: "M4 4v16h16M9 16v-5M14 16V7M19 16v-3",
  access: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4",
  menu: "M4 7h16M4 12h16M4 17h16",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12l5 5 9-10",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  play: "M8 5l11 7-11 7z",
  run: "M13 3L5 14h6l-1 7 8-11h-6z",
  pause: "M9 5v14M15 5v14",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  clip: "M20 11l-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 5l-8 8a1.7 1.7 0 0 1-2.5-2.5L15 7",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  back: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  tool: "M4 5h16v14H4zM8 10l3 2-3 2M13 15h3",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  info: `${RING}M12 11v5M12 8v.1`,
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  branch: "M7 4v7a4 4 0 0 0 4 4h8M15 11l4 4-4 4",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 21a7 6 0 0 1 14 0",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
