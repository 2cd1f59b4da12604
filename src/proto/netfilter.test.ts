import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeCounter, decodeFlow, forgetRequest } from "./netfilter.ts";
import { encodeAttribute } from "./netlink.ts";

const seeded = { seed: 1, numRuns: 300 };
const port = fc.integer({ min: 0, max: 65535 });

/** A tracked connection as the kernel lists it: the two tuples, the status and the state. */
function listed(original, reply, status: number): Buffer {
  const second = forgetRequest(reply).body.subarray(8);
  const established = encodeAttribute(4, encodeAttribute(1, encodeAttribute(1, Buffer.from([3]))));
  const flags = Buffer.from([0, 0, 0, status]);
  return Buffer.concat([
    forgetRequest(original).body,
    encodeAttribute(2, second),
    encodeAttribute(3, flags),
    established,
  ]);
}

test("a translated connection is read back, and no other", () => {
  fc.assert(
    fc.property(fc.ipV4(), fc.ipV4(), fc.ipV4(), port, port, (local, remote, server, localPort, remotePort) => {
      const original = { local, localPort, remote, remotePort };
      const reply = { local: remote, localPort: remotePort, remote: server, remotePort: 6443 };
      expect(decodeFlow(listed(original, reply, 0x2e)).packet).toMatchObject({ ...original, server, serverPort: 6443 });
      expect(decodeFlow(listed(original, reply, 0x0e)).ok).toBe(false);
    }),
    seeded,
  );
});

test("damaged bytes are a value, not an exception", () => {
  const ends = { local: "2001:db8::1", localPort: 1, remote: "2001:db8::2", remotePort: 2 };
  const whole = listed(ends, ends, 0x2e);
  fc.assert(
    fc.property(fc.nat(whole.length - 1), fc.nat(255), fc.nat(whole.length), (at, byte, length) => {
      const bytes = Buffer.from(whole).fill(byte, at, at + 1);
      for (const decode of [decodeFlow, decodeCounter])
        for (const each of [bytes, bytes.subarray(0, length)]) expect(decode(each)).toHaveProperty("ok");
    }),
    seeded,
  );
});
