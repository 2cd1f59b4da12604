import { OperatorError } from "../base/errors.ts";
import { type Capability, howToGrant } from "./errors.ts";
import { libc } from "./libc.ts";
import { check } from "./socket.ts";

const LINUX_CAPABILITY_VERSION_3 = 0x20080522;
const NEEDED: readonly { name: Capability; bit: number; purpose: string }[] = [
  { name: "NET_ADMIN", bit: 12, purpose: "to add and remove addresses" },
  { name: "NET_RAW", bit: 13, purpose: "to send and receive on the link" },
];

/** Fails at the start, and not at the first failover, if a capability is missing. */
export function requireCapabilities(): void {
  const sets = new Uint32Array(6); // effective, permitted and inheritable: the low words, then the high
  check(libc.capget(Uint32Array.of(LINUX_CAPABILITY_VERSION_3, 0), sets), { action: "read the capabilities" });
  const [effective = 0] = sets;
  const missing = NEEDED.filter(({ bit }) => (effective & (1 << bit)) === 0);
  if (missing.length === 0) return;
  const list = missing.map(({ name, purpose }) => `${name} (${purpose})`).join(" and ");
  throw new OperatorError(`buoy lacks the ${missing.length === 1 ? "capability" : "capabilities"} ${list}`, {
    fix: howToGrant(missing.map(({ name }) => name)),
  });
}
