import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { dropped } from "./decoded.ts";
import { decodeSocket, destroyRequest, socketsRequest } from "./sock-diag.ts";
import { damaged, hex, patched, QUICK, truncations, unwrap } from "./wire.testing.ts";

// Captured from Linux: an IPv4 connection on an IPv6 socket.
const ID = "192b 9c40 00000000000000000000ffffc000020a 00000000000000000000ffffc0000201 00000000 0b00000000000000";
const MAPPED = hex(`0a 01 00 00  ${ID}  00000000 00000000 00000000 00000000 92500000`);

test("the filter is the one that ss makes", () => {
  // ss -t '( src 192.0.2.9 or dst [2001:db8::9] )'
  const { body } = socketsRequest(6, [
    { end: "local", address: ip("192.0.2.9") },
    { end: "remote", address: ip("2001:db8::9") },
  ]);
  expect(body.subarray(56)).toEqual(
    hex(`34000100  07101400 02200000 ffffffff c0000209  01042000
      081c2000 0a800000 ffffffff 20010db8000000000000000000000009`),
  );
});

test("an empty filter is refused", () => {
  expect(() => socketsRequest(4, [])).toThrow(RangeError);
});

test("a mapped connection reads as IPv4, but is destroyed by the kernel's own id, which outlives the buffer", () => {
  const buffer = Buffer.from(MAPPED);
  const socket = unwrap(decodeSocket(buffer));
  buffer.fill(0);
  expect(socket.connection).toEqual({ local: "192.0.2.10", localPort: 6443, remote: "192.0.2.1", remotePort: 40000 });
  expect(destroyRequest(socket).body).toEqual(hex(`0a 06 0000 3e0b0000 ${ID}`));
});

test("a time-wait record is closed", () => {
  expect(unwrap(decodeSocket(MAPPED)).closed).toBe(false);
  expect(unwrap(decodeSocket(patched(MAPPED, 1, "05 03"))).closed).toBe(true);
});

test("every truncation is dropped, and no bytes make the decoder throw", () => {
  for (const bytes of truncations(MAPPED)) expect(decodeSocket(bytes)).toEqual(dropped("truncated"));
  fc.assert(
    fc.property(damaged(MAPPED), (bytes) => void decodeSocket(bytes)),
    QUICK,
  );
});
