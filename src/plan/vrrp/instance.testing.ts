import { ip } from "../../base/address.ts";
import { VRRP_GROUP } from "../../proto/vrrp.ts";
import { fenceFor, type Instance, USUAL_CADENCE } from "./config.ts";

export const VIP = ip("192.0.2.100");

export function instanceWith(given: Partial<Instance> = {}): Instance {
  return {
    ...{ name: "test", link: "eth0", family: 4, id: 51, version: 3, intervalMs: 1000, downAdverts: 3, priority: 100 },
    ...{ preempt: true, preemptDelayMs: 0, password: "", checksum: "pseudo-header", excluded: [], source: undefined },
    ...{ group: VRRP_GROUP[4], peers: [], checksPeers: false, unicastTtl: 255, virtualLink: undefined },
    ...{ tracksOwnLink: true, trackers: [], cadence: USUAL_CADENCE, answersLower: true, answersHigher: true },
    addresses: [{ ip: VIP, prefix: 32, link: undefined }],
    fenceSeconds: fenceFor(given.intervalMs ?? 1000, 3),
    ...given,
  };
}
