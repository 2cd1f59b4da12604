import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import type { ServicesStatus } from "../services/status.ts";
import { snapshotJson } from "./snapshot.ts";

const BARE: ServicesStatus = {
  placer: "n1",
  addresses: [],
  services: [],
  pools: [],
  members: [],
  drained: [],
  warnings: [],
};

const jsonOf = (...services: ServicesStatus[]): object =>
  snapshotJson({ groups: [], services, peers: [], balanced: [], timeline: undefined });

test("a second daemon on the host hides nothing of the first's", () => {
  const features = [{ feature: "egress", service: "shop/web", what: "from 192.0.2.70" }];
  const upnp = [
    {
      service: "shop/web",
      protocol: "TCP",
      port: 80,
      address: ip("192.0.2.70"),
      gateway: ip("192.0.2.1"),
      outside: null,
    },
  ] as const;
  expect(jsonOf(BARE, { ...BARE, features, upnp })).toEqual({ ...BARE, features, upnp });
  expect(jsonOf(BARE, BARE)).toEqual(BARE);
});
