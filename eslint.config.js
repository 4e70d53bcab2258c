import js from "@eslint/js";

const PARSES_MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|srcdoc)$/";

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=${PARSES_MARKUP}]`, message: "Class names must stay text." },
      ],
      "no-undef": "off", // tsc checks names against the browser's own.
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
