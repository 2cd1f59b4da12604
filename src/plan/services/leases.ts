// What the leases of Services and of the VIP share: how they are named, and how their trouble is told.
import { createHash } from "node:crypto";
import { type Family, type Ip, type Mac, macFromBytes } from "../../base/address.ts";
import type { Trouble } from "../../proto/dhcp/client.ts";
import type { Problem } from "./types.ts";

/** Locally administered. They differ, so that no Service can pass for a VIP. */
export const MAC_PREFIX = { service: "b6:0b", vip: "b6:0c" } as const;

export function derivedMac(of: keyof typeof MAC_PREFIX, seed: string): Mac {
  const rest = macFromBytes(createHash("sha256").update(seed).digest()).slice(MAC_PREFIX[of].length);
  return `${MAC_PREFIX[of]}${rest}` as Mac;
}

export interface LeaseFacts {
  readonly family: Family;
  readonly mac: Mac;
  readonly address: Ip | undefined;
  /** RFC 3339. */
  readonly ends: string | undefined;
  readonly trouble: Trouble | undefined;
  /** Why nothing can be sent. */
  readonly fault: string | undefined;
}

export const protocolOf = (family: Family): string => (family === 4 ? "DHCP" : "DHCPv6");

function causeOf({ family, mac, address, trouble, fault }: LeaseFacts): readonly [string, string] | undefined {
  const server = `${protocolOf(family)} server`;
  if (fault) return [`the ${server} cannot be asked: ${fault}`, "Mend the link, or name one that the nodes have."];
  const silent = `Check the ${server}, its free addresses, and that it serves the MAC ${mac}. DHCP snooping must not verify MACs.`;
  switch (trouble?.kind) {
    case "silent":
      return [`no ${server} answers`, silent];
    case "expired":
      return [
        address ? `no ${server} answers` : `its lease of ${trouble.detail} has ended, and no ${server} answers`,
        silent,
      ];
    case "refused":
      return [
        `the ${server} refuses${trouble.detail ? ` (${trouble.detail})` : ""}`,
        `See its log for the MAC ${mac}.`,
      ];
    case "unusable":
      return [
        `the ${server} offers ${trouble.detail}, which is outside the link's subnets or shorter than 10 s`,
        "Mend the server's range, or look for a second server on the link.",
      ];
    default:
      return undefined;
  }
}

/** Undefined while the lease is in order. */
export function leaseProblem(facts: LeaseFacts): Problem | undefined {
  const { family, address, ends, trouble } = facts;
  const [cause, fix = "If this lasts, see the warnings in buoy status."] = causeOf(facts) ?? [];
  if (!address) {
    const message = cause ?? `it is waiting for a ${protocolOf(family)} server's answer`;
    return { id: cause ? "no-lease" : "awaiting-lease", message, fix };
  }
  if (!cause) return undefined;
  const state = !ends ? "is not confirmed" : `${trouble?.kind === "expired" ? "ended" : "ends"} at ${ends}`;
  return { id: "lease-at-risk", message: `the lease of ${address} ${state}, and ${cause}`, fix };
}
