import fc from "fast-check";
import { expect, test } from "vitest";
import { hostPrefix, ip } from "../base/address.ts";
import { addTableRouteRequest, decodeTableRoute } from "./rtnetlink-table.ts";

test("a route is laid out as linux/rtnetlink.h says", () => {
  const { body } = addTableRouteRequest({ id: 1000, protocol: 248 }, ip("192.0.2.10"), "unicast", 2);
  expect(body.toString("hex")).toBe(
    "02200000 00f8fd01 00000000 08000f00e8030000 08000100c000020a 0800040002000000".replaceAll(" ", ""),
  );
});

test("a route reads back for its owner alone, and no bytes make the reader throw", () => {
  const owners = fc.record({
    id: fc.integer({ min: 1, max: 2 ** 32 - 2 }),
    protocol: fc.integer({ min: 1, max: 254 }),
  });
  fc.assert(
    fc.property(
      owners,
      fc.oneof(fc.ipV4(), fc.ipV6()).map(ip),
      fc.uint8Array({ maxLength: 64 }),
      (owner, address, noise) => {
        const { body } = addTableRouteRequest(owner, address, "blackhole", 0);
        expect(decodeTableRoute(body, owner).packet).toEqual({ ip: address, prefix: hostPrefix(address) });
        expect(decodeTableRoute(body, { ...owner, id: owner.id + 1 }).packet).toBeUndefined();
        expect(decodeTableRoute(body, { ...owner, protocol: owner.protocol + 1 }).packet).toBeUndefined();
        expect(decodeTableRoute(Buffer.from(noise), owner)).toHaveProperty("ok");
      },
    ),
    { seed: 198, numRuns: 300 },
  );
});
