// Numbers and times, in the page's language and the browser's time zone.

import { h } from "./dom.js";
import { state } from "./state.js";
import { language, t } from "./words.js";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

/** @type {Map<string, any>} */
const formatters = new Map();

/**
 * Formatters are slow to make, and the page uses a handful.
 * @template T, O
 * @param {new (locale: string, options?: O) => T} Kind
 * @param {O} options
 * @returns {T}
 */
function formatter(Kind, options) {
  const locale =
    language === "en" ? (navigator.languages.find((tag) => /^en(-[A-Z]{2})?$/.test(tag)) ?? "en") : language;
  const key = `${locale} ${Kind.name} ${JSON.stringify(options)}`;
  if (!formatters.has(key)) formatters.set(key, new Kind(locale, options));
  return formatters.get(key);
}

export const now = () => Date.now() + state.skew;

/**
 * @param {number} value
 * @param {Intl.NumberFormatOptions} [options]
 */
export const number = (value, options = {}) => formatter(Intl.NumberFormat, options).format(value);

/** @param {number} value */
export const compact = (value) =>
  number(value, value < 10_000 ? {} : { notation: "compact", maximumFractionDigits: 1 }).toUpperCase();

/** @param {number} share */
export const percent = (share) => number(share, { style: "percent" });

/** @param {number} usd */
export function dollars(usd) {
  const digits = usd > 0 && usd < 0.095 ? 4 : 2;
  return `$${number(usd > 0 ? Math.max(usd, 0.0001) : 0, { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

/** @param {Usage} usage */
export const promptTokens = (usage) => usage.input + usage.cacheRead + usage.cacheWrite;

/** @param {Usage} usage */
export const cacheShare = (usage) => usage.cacheRead / (promptTokens(usage) || 1);

/**
 * @param {string | number} time
 * @param {Intl.DateTimeFormatOptions} options
 */
export const formatTime = (time, options) => formatter(Intl.DateTimeFormat, options).format(new Date(time));

/** @param {string | number} time */
export const clock = (time) => formatTime(time, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @param {string} time */
export function dayAndTime(time) {
  const [then, today] = [new Date(time), new Date(now())];
  if (then.toDateString() === today.toDateString()) return clock(time);
  const year = then.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return `${formatTime(time, { year, month: "short", day: "numeric" })} ${clock(time)}`;
}

/** @param {string} date such as 2027-03-01 */
export const day = (date) => formatTime(`${date}T00:00Z`, { month: "short", day: "numeric", timeZone: "UTC" });

/**
 * In the largest unit that divides it, or with `isRough` in the largest that it reaches.
 * @param {number} seconds
 */
export function span(seconds, isRough = false) {
  const [unit, size] = UNITS.find(([, own]) => seconds >= own && (isRough || seconds % own === 0)) ?? UNITS[3];
  return number(Math.round(seconds / size), { style: "unit", unit, unitDisplay: "long" });
}

/** @param {string} time */
export function fromNow(time) {
  const seconds = (Date.parse(time) - now()) / 1000;
  if (seconds > -10 && seconds < 1) return t("just now");
  const [unit, size] = UNITS.find(([, own]) => Math.abs(seconds) >= own * 0.99) ?? UNITS[3];
  return formatter(Intl.RelativeTimeFormat, {}).format(Math.round(seconds / size), unit);
}

/**
 * An element that gives the whole time when it is pointed at.
 * @param {string} time
 */
export function when(time, shown = fromNow(time)) {
  return h("time", { datetime: time, title: formatTime(time, { dateStyle: "full", timeStyle: "long" }) }, shown);
}
