import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeMessage, encodeMessage } from "./protobuf.ts";

const seeded = { seed: 1, numRuns: 300 };

test("the examples of the encoding's specification", () => {
  expect(encodeMessage([1, 150]).toString("hex")).toBe("089601");
  expect(encodeMessage([2, "testing"]).toString("hex")).toBe("120774657374696e67");
  expect(encodeMessage([3, encodeMessage([1, 150])]).toString("hex")).toBe("1a03089601");
  expect(encodeMessage([1, -2]).toString("hex")).toBe("08feffffffffffffffff01");
});

test("any 64-bit number and any bytes are read back, past fields of other types", () => {
  const fixed = Buffer.from("0d01020304" + "090102030405060708", "hex");
  const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  fc.assert(
    fc.property(int64, fc.uint8Array({ maxLength: 300 }), (number, bytes) => {
      const { packet } = decodeMessage(Buffer.concat([fixed, encodeMessage([2, number], [64, bytes])]));
      expect([packet.int(2), packet.bytes(64), packet.int(64)]).toEqual([number, Buffer.from(bytes), 0n]);
    }),
    seeded,
  );
});

test("damaged bytes are a value, not an exception", () => {
  const whole = encodeMessage([2, "testing"]);
  for (let length = 1; length < whole.length; length++) expect(decodeMessage(whole.subarray(0, length)).ok).toBe(false);
  fc.assert(
    fc.property(fc.uint8Array(), (bytes) => typeof decodeMessage(Buffer.from(bytes)).ok === "boolean"),
    seeded,
  );
});
