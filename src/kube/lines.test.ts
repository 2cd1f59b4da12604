import fc from "fast-check";
import { expect, test } from "vitest";
import { LineSplitter } from "./lines.ts";

test("gives the same lines wherever the chunks end, even inside a character", () => {
  const line = fc.string({ unit: "binary", maxLength: 20 }).map((text) => JSON.stringify(text));
  fc.assert(
    fc.property(fc.array(line), fc.array(fc.nat(12)), (lines, sizes) => {
      let rest = Buffer.from(`${lines.map((each) => `${each}\n`).join("")}"unfinished`);
      const splitter = new LineSplitter();
      const found: string[] = [];
      for (const size of [...sizes, rest.length]) {
        found.push(...splitter.push(rest.subarray(0, size)));
        rest = rest.subarray(size);
      }
      expect(found).toEqual(lines);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("drops blank lines", () => {
  expect(new LineSplitter().push(Buffer.from("\n\r\na\n\nb\n"))).toEqual(["a", "b"]);
});

test("limits each line, not the stream", () => {
  const splitter = new LineSplitter(4);
  expect(splitter.push(Buffer.from("1234\n1234\n123"))).toEqual(["1234", "1234"]);
  expect(() => splitter.push(Buffer.from("45"))).toThrow("too large");
});
