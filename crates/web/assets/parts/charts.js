// Charts by day. They are laid out by CSS, so their text keeps its size at any width. Pointing at a day, or
// moving to it with the arrow keys, gives its figures.

import { h } from "../lib/dom.js";
import { page } from "../lib/state.js";
import { t } from "../lib/words.js";

/** @import { Child } from "../lib/dom.js" */

const GRID_STEPS = 4;
const MAX_IN_READOUT = 8;

/** @type {{ chart: string, day: number } | undefined} */
let pointed;

/**
 * The least round number that is as large, and that the grid divides evenly.
 * @param {number} value
 */
function ceiling(value) {
  const step = (value || 1) / GRID_STEPS;
  const power = 10 ** Math.floor(Math.log10(step));
  return GRID_STEPS * power * ([1, 1.5, 2, 2.5, 3, 4, 5, 7.5].find((round) => round * power >= step) ?? 10);
}

/**
 * @param {string} title
 * @param {string[]} days
 * @param {{ top: number, format: (value: number) => string, column: (day: number) => Child, readout: (day: number) => Child, over?: Child }} drawing
 */
function frame(title, days, { top, format, column, readout, over }) {
  const shown = pointed?.chart === title && pointed.day < days.length ? pointed.day : undefined;
  const point = (/** @type {number | undefined} */ day) => {
    pointed = day === undefined ? undefined : { chart: title, day: Math.max(0, Math.min(day, days.length - 1)) };
    page.redraw();
  };
  const props = {
    tabindex: 0,
    role: "group",
    "aria-label": title,
    onfocus: () => point(shown ?? days.length - 1),
    onblur: () => point(undefined),
    onmouseleave: () => point(undefined),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) point((shown ?? days.length) + step);
    },
  };
  const columns = days.map((_, day) =>
    h("div.day", { class: day === shown && "pointed", onmouseenter: () => point(day) }, column(day)),
  );
  const scale = Array.from({ length: GRID_STEPS + 1 }, (_, step) =>
    h("span", null, format(top * (1 - step / GRID_STEPS))),
  );
  const figures =
    shown !== undefined &&
    h("div.readout", { class: shown < days.length / 2 && "at-right" }, h("strong", null, days[shown]), readout(shown));
  const ends = [0, (days.length - 1) >> 1, days.length - 1].map((day) => h("span", null, days[day]));
  return h(
    "div.chart",
    null,
    h("div.scale", { "aria-hidden": "true" }, scale),
    h("div.plot", props, over, columns, h("div", { role: "status" }, figures)),
    h("div.days", null, ends),
  );
}

/**
 * @param {string} title
 * @param {string[]} days
 * @param {{ label: string, look: string, values: number[] }[]} series
 * @param {(value: number) => string} format
 */
export function barChart(title, days, series, format) {
  const totals = days.map((_, day) => series.reduce((sum, { values }) => sum + values[day], 0));
  const top = ceiling(Math.max(...totals));
  const on = (/** @type {number} */ day) => series.filter(({ values }) => values[day] > 0);
  return frame(title, days, {
    top,
    format,
    column: (day) =>
      on(day).map(({ look, values }) => h("div.piece", { class: look, vars: { share: values[day] / top } })),
    readout: (day) => [
      on(day)
        .slice(0, MAX_IN_READOUT)
        .map(({ label, look, values }) =>
          h("div", { class: look }, h("span.swatch"), h("span.clamped.grows", null, label), format(values[day])),
        ),
      on(day).length !== 1 && h("div", null, h("span.grows", null, t("Total")), format(totals[day])),
    ],
  });
}

/**
 * @param {string} title
 * @param {string[]} days
 * @param {(number | null)[]} shares from 0 to 1, or null for a gap
 * @param {(value: number) => string} format
 */
export function lineChart(title, days, shares, format) {
  const steps = shares.map((share, day) =>
    share === null ? "" : `${typeof shares[day - 1] === "number" ? "L" : "M"}${day + 0.5} ${1 - share}`,
  );
  return frame(title, days, {
    top: 1,
    format,
    over: h(
      "svg.curve",
      { viewBox: `0 0 ${days.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path", { d: steps.join("") }),
    ),
    column: (day) => shares[day] !== null && h("div.point", { vars: { share: shares[day] } }),
    readout: (day) => h("div", null, shares[day] === null ? t("No calls") : format(shares[day])),
  });
}
