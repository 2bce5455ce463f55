// A strip of time with the present in its middle.

import { h } from "../lib/dom.js";
import { clock, dayAndTime, formatTime } from "../lib/format.js";
import { t } from "../lib/words.js";
import { outcomeWords, toneOf } from "./common.js";

/** @typedef {{ now: number, reach: number }} Window in milliseconds, reaching as far back as ahead */

const HOUR_MS = 3_600_000;
/** Nearer than this to the middle, as a share of the strip, a label would collide with the present's. */
const CLEARANCE = 0.12;
const MARGIN = 0.04;

/**
 * From 0 to 1 within the window.
 * @param {Window} window
 * @param {number} time
 */
const placeOf = ({ now, reach }, time) => (time - now + reach) / (2 * reach);

/** @param {Occurrence} run */
export function outcomeOf({ timing, outcome, delivery }) {
  if (timing === "merged" || timing === "skipped") return timing;
  return delivery === "failed" ? "undelivered" : (outcome ?? "running");
}

/** @param {Window} window */
export function axis(window) {
  const isInDays = window.reach > 48 * HOUR_MS;
  const step = isInDays ? 48 : Math.ceil(window.reach / HOUR_MS / 3);
  const time = new Date(window.now - window.reach);
  const labels = [];
  // By the clock on the wall, so that the labels stay round across a change of it.
  for (time.setHours(0, 0, 0, 0); placeOf(window, +time) < 1 - MARGIN; time.setHours(time.getHours() + step)) {
    const at = placeOf(window, +time);
    const label = isInDays ? formatTime(+time, { month: "numeric", day: "numeric" }) : clock(+time);
    if (at > MARGIN && Math.abs(at - 0.5) > CLEARANCE) labels.push(h("span", { vars: { at } }, label));
  }
  return h("div.axis", { "aria-hidden": "true" }, labels, h("strong", { vars: { at: 0.5 } }, t("Now")));
}

/**
 * The list of runs says the same in words.
 * @param {Window} window
 * @param {Times} times
 */
export function track(window, { runs, upcoming, goesBack, goesOn }) {
  const mark = (/** @type {string} */ time, /** @type {string} */ look, /** @type {string} */ words) => {
    const at = placeOf(window, Date.parse(time));
    return at >= 0 && at <= 1 && h("span.mark", { class: look, vars: { at }, title: `${dayAndTime(time)} ${words}` });
  };
  const [first, last] = [runs.at(-1)?.at, upcoming.at(-1)];
  return h(
    "div.track",
    { "aria-hidden": "true" },
    goesBack && first && h("span.before", { vars: { at: Math.max(placeOf(window, Date.parse(first)), 0) } }),
    goesOn && last && h("span.onwards", { vars: { at: placeOf(window, Date.parse(last)) } }),
    upcoming.map((time) => mark(time, "due", t("Due"))),
    runs.toReversed().map((run) => mark(run.at, toneOf(outcomeOf(run)), outcomeWords(outcomeOf(run)))),
  );
}

export function key() {
  const marks = [
    ["good", t("Answered")],
    ["quiet", t("Nothing to say")],
    ["warn", t("Skipped")],
    ["bad", t("Failed")],
    ["due", t("Due")],
  ];
  return h(
    "div.key",
    { "aria-hidden": "true" },
    marks.map(([look, words]) => h("span", null, h("span.mark", { class: look }), words)),
  );
}
