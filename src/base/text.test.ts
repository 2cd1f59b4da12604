import { expect, test } from "vitest";
import { printable } from "./text.ts";

test.each([
  ["line ends", "a\r\nb\x85\u2028\u2029", "a\\u{d}\\u{a}b\\u{85}\\u{2028}\\u{2029}"],
  ["terminal commands", "\x1b[2J\x9b2J\x07", "\\u{1b}[2J\\u{9b}2J\\u{7}"],
  ["other controls", "\0\t\b\x7f", "\\u{0}\\u{9}\\u{8}\\u{7f}"],
  ["changes of direction", "\u202e\u2066", "\\u{202e}\\u{2066}"],
  ["invisible characters", "\u200b\ufeff\u{e0041}", "\\u{200b}\\u{feff}\\u{e0041}"],
])("%s are escaped, once", (_, text, shown) => {
  expect(printable(text)).toBe(shown);
  expect(printable(shown)).toBe(shown);
});

test("ordinary text in any script is left alone", () => {
  const text = 'cp-1.example.com "nœud" 节点 צומת 🙂 C:\\keys';
  expect(printable(text)).toBe(text);
});
