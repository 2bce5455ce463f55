// What model calls have cost, and how much of them the cache has served.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cacheShare, compact, day, dollars, number, percent, promptTokens, span } from "../lib/format.js";
import { agentName, link, linkWith } from "../lib/state.js";
import { named, t } from "../lib/words.js";
import { barChart, lineChart } from "../parts/charts.js";
import { banner, card, empty, figure, heading, segments, withCode } from "../parts/common.js";

/** @import { Words } from "../lib/words.js" */

/** The rest share one colour. */
const COLOURED = 6;

/** @type {Record<string, Words>} */
const GROUPINGS = { agent: "Agent", person: "Person", job: "Job", model: "Model" };
/** @type {Record<string, Words>} */
const KNOWN = { owner: "You", webhook: "Webhooks", heartbeat: "Heartbeats", memory: "Memory", event: "Events" };

export const REST_MS = 5000;

/** @param {Params} params */
export const load = ({ by = "agent", days = "30" }) => get("usage", { by, days });

/**
 * @param {Series} series
 * @param {string} by
 */
function nameOf({ name, title }, by) {
  if (name === null) return t("Chats");
  if (by === "agent") return agentName(name);
  return title ?? (by !== "model" && Object.hasOwn(KNOWN, name) ? named(KNOWN, name) : name);
}

/**
 * @param {Spending} spending
 * @param {Params} params
 */
export function draw(spending, { by = "agent", days = "30", only }) {
  const { total } = spending.all;
  const periods = segments(
    t("Time span"),
    "days",
    days,
    [7, 30, 90].map((count) => [String(count), span(count * 86_400)]),
  );
  const head = heading(t("Usage"), t("What model calls have cost, and how much the cache has served."), periods);
  const start = h("a.button.primary", { href: link("chat") }, t("Start a chat"));
  if (total.calls === 0)
    return [
      head,
      h(
        "div.card",
        null,
        empty("usage", t("No model calls in this time"), t("Each call is counted here as it is made."), start),
      ),
    ];

  const lines = spending.series.map((series, at) => ({
    ...series,
    id: `${by}:${series.name}`,
    label: nameOf(series, by),
    look: `series-${Math.min(at, COLOURED)}`,
  }));
  if (spending.others) lines.push({ ...spending.others, id: by, label: t("Others"), look: `series-${COLOURED}` });
  const picked = lines.find(({ id }) => id === only);
  const groupings = segments(
    t("Group by"),
    "by",
    by,
    Object.keys(GROUPINGS).map((own) => [own, named(GROUPINGS, own)]),
  );
  return [
    head,
    total.spend.unpricedTokens > 0 &&
      banner(
        "warn",
        withCode(
          t(
            "{0} tokens have no price, and are not in the sums of dollars. Give their model a `cost` in the config.",
            compact(total.spend.unpricedTokens),
          ),
        ),
      ),
    h(
      "div.figures",
      null,
      figure(t("Spent"), dollars(total.spend.usd), t("{0} a day", dollars(total.spend.usd / spending.days.length))),
      figure(
        t("Model calls"),
        number(total.calls),
        total.estimatedCalls > 0
          ? t("{0} of them estimated", number(total.estimatedCalls))
          : t("{0} a call", dollars(total.spend.usd / total.calls)),
      ),
      figure(
        t("Tokens"),
        compact(total.spend.tokens),
        t("{0} in, {1} out", compact(promptTokens(total.usage)), compact(total.usage.output)),
      ),
      figure(t("Cache hit rate"), percent(cacheShare(total.usage)), t("of all prompt tokens")),
    ),
    h(
      "div.toolbar",
      null,
      groupings,
      picked && h("a", { href: linkWith({ only: "" }) }, t("Showing only {0}. Show all", picked.label)),
    ),
    charts(spending, picked ? [picked] : lines, picked ?? spending.all),
    table(lines, named(GROUPINGS, by), only),
  ];
}

/** @typedef {Series & { id: string, label: string, look: string }} Line */

/**
 * @param {Spending} spending
 * @param {Line[]} lines
 * @param {Series} whole their sum
 */
function charts({ days }, lines, whole) {
  // A model with no price, such as a local one, is charted by its tokens.
  const isPriced = whole.total.spend.usd > 0;
  const bars = lines.map(({ label, look, days }) => ({
    label,
    look,
    values: days.map(({ spend }) => (isPriced ? spend.usd : spend.tokens)),
  }));
  const rates = whole.days.map(({ calls, usage }) => (calls ? cacheShare(usage) : null));
  const [labels, spendTitle] = [days.map(day), isPriced ? t("Spend by day") : t("Tokens by day")];
  return h(
    "div.columns",
    null,
    card(spendTitle, null, barChart(spendTitle, labels, bars, isPriced ? dollars : compact)),
    card(t("Cache hit rate by day"), null, lineChart(t("Cache hit rate by day"), labels, rates, percent)),
  );
}

/**
 * @param {Line[]} lines
 * @param {string} grouping
 * @param {string} [only]
 */
function table(lines, grouping, only) {
  const dearest = Math.max(...lines.map(({ total }) => total.spend.usd)) || 1;
  const gauge = (/** @type {number} */ share, /** @type {string} */ words) =>
    h("td", null, h("div.gauge", null, h("span.amount", null, words), h("div.meter", { vars: { share } })));
  const rows = lines.map(({ id, label, look, total: { calls, usage, spend } }) =>
    h(
      "tr",
      { key: id, class: look, "aria-current": id === only && "true" },
      h("th", { scope: "row" }, h("a", { href: linkWith({ only: id === only ? "" : id }) }, h("span.swatch"), label)),
      h("td.right.optional", null, number(calls)),
      h("td.right.optional", null, compact(spend.tokens)),
      gauge(cacheShare(usage), percent(cacheShare(usage))),
      gauge(
        spend.usd / dearest,
        spend.tokens > 0 && spend.unpricedTokens === spend.tokens ? t("No price") : dollars(spend.usd),
      ),
    ),
  );
  const headings = [
    h("th", null, grouping),
    h("th.right.optional", null, t("Calls")),
    h("th.right.optional", null, t("Tokens")),
    h("th", null, t("Cache hit rate")),
    h("th", null, t("Spent")),
  ];
  return h(
    "div.card.scrolls",
    null,
    h("table.breakdown", null, h("thead", null, h("tr", null, headings)), h("tbody", null, rows)),
  );
}
