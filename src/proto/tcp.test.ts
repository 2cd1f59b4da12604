import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { encodeTickle } from "./tcp.ts";
import { hex } from "./wire.testing.ts";

function tickle(local: string, remote: string): Buffer {
  return encodeTickle({ local: ip(local), localPort: 6443, remote: ip(remote), remotePort: 40000 });
}

// tcpdump reads both as "6443 > 40000: Flags [.], cksum (correct), seq 0, ack 0, win 1234, length 0".
test("a tickle is a bare ACK with good checksums", () => {
  expect(tickle("192.0.2.9", "192.0.2.100")).toEqual(
    hex("4500 0028 0000 4000 40 06 b662 c0000209 c0000264  192b 9c40 00000000 00000000 5010 04d2 7129 0000"),
  );
  expect(tickle("2001:db8::9", "2001:db8::100")).toEqual(
    hex(`60000000 0014 06 40 20010db8000000000000000000000009 20010db8000000000000000000000100
      192b 9c40 00000000 00000000 5010 04d2 991c 0000`),
  );
});

test("the two ends must be of one family", () => {
  expect(() => tickle("192.0.2.9", "2001:db8::100")).toThrow(TypeError);
});
