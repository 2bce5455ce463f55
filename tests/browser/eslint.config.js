// Paths are from the top of the repository, where `npm run lint` runs ESLint.

import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "max-lines-per-function": ["error", 80] } },
  {
    files: ["crates/web/assets/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Text stays text: use h()." })),
      ],
    },
  },
  // What a test passes to `evaluate` runs in the browser.
  { files: ["tests/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
