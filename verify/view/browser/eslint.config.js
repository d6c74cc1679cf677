import js from "@eslint/js";

const rules = { eqeqeq: "error", "prefer-const": "error", "max-len": ["error", 110] };
const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

// The paths are relative to verify/view, the working directory of `npm run lint`.
export default [
  js.configs.recommended,
  {
    files: ["src/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      ...rules,
      // The scripts share one scope, and tsc checks names across them.
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      // Strings from a trace must never be parsed as code or markup.
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
    },
  },
  { files: ["browser/*.js"], rules },
];
