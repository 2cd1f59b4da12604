import { expect, test } from "vitest";
import { parsePassword } from "./peers.ts";

test("a password file gives the same however it was saved", () => {
  const saved = ["pä ss", "pä ss\n", "\ufeffpä ss\r\n\r\n", "  pä ss "].map((text) => Buffer.from(text));
  for (const bytes of [...saved, Buffer.from("\ufeffpä ss\r\n", "utf16le")]) expect(parsePassword(bytes)).toBe("pä ss");
  for (const text of ["", "\n", "one\ntwo", "x".repeat(81)]) expect(parsePassword(Buffer.from(text))).toBeUndefined();
});
