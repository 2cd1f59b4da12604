import { type Family, familyOf } from "../../base/address.ts";
import { PLACER_LEASE } from "../../config/services.ts";
import type { Demand } from "./types.ts";

const PROTOCOLS = new Set(["tcp", "udp", "sctp"]);

/** A second daemon on the host, for another class of Service, has another Lease and so a table of its own. */
export function tableSuffix(leaseName: string): string {
  return leaseName === PLACER_LEASE ? "" : `_${leaseName.replace(/[^a-z0-9]/g, "_").slice(-64)}`;
}

export function guardTable(leaseName: string): string {
  return `inet buoy_services${tableSuffix(leaseName)}`;
}

function setOf(name: string, type: string, elements: readonly string[]): string {
  return `  set ${name} { type ${type};${elements.length > 0 ? ` elements = { ${[...new Set(elements)].join(", ")} };` : ""} }`;
}

/**
 * An nftables script that closes the host's own ports on these addresses. Only parsed addresses and numbers go into it.
 * The Services' ports stay open, since under IPVS their packets pass through the input hook too.
 */
export function guardScript(table: string, demands: readonly Pick<Demand, "address" | "ports">[]): string {
  const sets = (family: Family): string[] => {
    const ours = demands.filter(({ address }) => familyOf(address) === family);
    const ports = ours.flatMap(({ address, ports }) =>
      ports.flatMap(({ protocol, port }) =>
        PROTOCOLS.has(protocol.toLowerCase()) ? `${address} . ${protocol.toLowerCase()} . ${port}` : [],
      ),
    );
    return [
      setOf(
        `addresses${family}`,
        `ipv${family}_addr`,
        ours.map(({ address }) => address),
      ),
      setOf(`ports${family}`, `ipv${family}_addr . inet_proto . inet_service`, ports),
    ];
  };
  // Declaring the table first lets it be deleted whether or not it is there, all in one transaction.
  return `table ${table}
delete table ${table}
table ${table} {
${[...sets(4), ...sets(6)].join("\n")}
  chain closed {
    meta l4proto { icmp, ipv6-icmp } return
    ct direction reply return
    ip daddr . meta l4proto . th dport @ports4 return
    ip6 daddr . meta l4proto . th dport @ports6 return
    meta l4proto tcp reject with tcp reset
    reject
  }
  chain input {
    type filter hook input priority -10; policy accept;
    ip daddr @addresses4 jump closed
    ip6 daddr @addresses6 jump closed
  }
}
`;
}
