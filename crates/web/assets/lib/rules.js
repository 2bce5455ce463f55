// A job's schedule in words.

import { h } from "./dom.js";
import { dayAndTime, formatTime, span } from "./format.js";
import { t } from "./words.js";

const AT_ONE_TIME = /^(\d\d?) (\d\d?) (\*|\d\d?) \* (\*|[0-7]|1-5)$/;

/** @param {number} seconds */
export const every = (seconds) =>
  ({ 60: t("every minute"), 3600: t("every hour"), 86_400: t("every day") })[seconds] ?? t("every {0}", span(seconds));

/**
 * A cron expression that is not one of the usual kinds is shown as it is.
 * @param {Job} job
 */
export function ruleOf({ rule, tz }) {
  if (rule.kind === "every") return every(rule.millis / 1000);
  if (rule.kind === "at") return t("once, {0}", dayAndTime(rule.at));
  const [, minute, hour, day, weekday] = rule.expr.match(AT_ONE_TIME) ?? [];
  if (!minute || (day !== "*" && weekday !== "*")) return h("code", { title: tz }, rule.expr);
  const zone = tz === Intl.DateTimeFormat().resolvedOptions().timeZone ? "" : ` (${tz})`;
  const time = `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}${zone}`;
  if (day !== "*") return t("monthly on day {0} at {1}", day, time);
  if (weekday === "*") return t("daily at {0}", time);
  if (weekday === "1-5") return t("weekdays at {0}", time);
  // 4 January 1970 was a Sunday.
  return t(
    "every {0} at {1}",
    formatTime(Date.UTC(1970, 0, 4 + Number(weekday)), { weekday: "long", timeZone: "UTC" }),
    time,
  );
}
