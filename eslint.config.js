import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  { ignores: ["target/", "**/target/", "result/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["orchestrator/crates/analysis/src/render/html/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names are text: use element()." })),
      ],
    },
  },
  {
    files: [
      "orchestrator/crates/measure/src/backends/**/*.mjs",
      "orchestrator/benches/**/*.mjs",
      "workloads/**/*.mjs",
      "orchestrator/tests/schema/*.js",
    ],
    languageOptions: { globals: globals.nodeBuiltin },
  },
  {
    // What JavaScript engines share may use only what all of them have.
    files: ["orchestrator/crates/measure/src/backends/javascript/**/*.mjs"],
    rules: {
      "no-restricted-imports": ["error", { patterns: ["node:*"] }],
      "no-restricted-globals": ["error", "Buffer", "process"],
    },
  },
  {
    files: ["orchestrator/crates/measure/src/backends/javascript/browser/*.mjs"],
    languageOptions: { globals: globals.browser },
  },
  {
    // The tests send some of their functions to run in the page.
    files: ["orchestrator/tests/browser/*.js"],
    languageOptions: { globals: { ...globals.node, document: "readonly", window: "readonly" } },
  },
];
