// The page's languages. English is the key, so the type checker finds any text that lacks a translation.

import { simplified } from "../words/zh-hans.js";
import { traditional } from "../words/zh-hant.js";

/** @typedef {keyof typeof traditional} Words */

const STORED = "yabby.language";

export const LANGUAGES = { en: "English", "zh-Hant": "繁體中文", "zh-Hans": "简体中文" };

/** @type {Record<string, Record<Words, string> | undefined>} */
const TRANSLATIONS = { "zh-Hant": traditional, "zh-Hans": simplified };

function preferred() {
  const tag = navigator.languages.find((own) => /^(en|zh)\b/i.test(own)) ?? "en";
  if (/^zh-(hant|tw|hk|mo)/i.test(tag)) return "zh-Hant";
  return /^zh/i.test(tag) ? "zh-Hans" : "en";
}

export let language = localStorage.getItem(STORED) ?? preferred();

/** @param {string} tag */
export function setLanguage(tag) {
  localStorage.setItem(STORED, (language = tag));
}

/**
 * @param {Words} words with `{0}` and so on for `values`
 * @param {(string | number)[]} values
 */
export function t(words, ...values) {
  return (TRANSLATIONS[language]?.[words] ?? words).replace(/\{(\d)\}/g, (_, place) => String(values[place]));
}

/**
 * The words for one of the gateway's names, or that name if it is new to the page.
 * @param {Record<string, Words | undefined>} table
 * @param {string} name
 */
export function named(table, name) {
  const words = Object.hasOwn(table, name) && table[name];
  return words ? t(words) : name.replaceAll("_", " ");
}
