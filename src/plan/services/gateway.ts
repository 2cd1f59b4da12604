import { familyOf, type Ip } from "../../base/address.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import { markOf } from "../../proto/gateway.ts";
import { PROBLEMS } from "./problems.ts";
import type { Port, Problem, Service } from "./types.ts";

/** In the connection's mark: it came through a tunnel. */
const CAME_THROUGH = "0x1000";
/** By number, since nft knows the names only where there is an /etc/protocols. */
const PROTOCOLS = new Map(Object.entries({ TCP: 6, UDP: 17, SCTP: 132 }));
const ICMP = { 4: 1, 6: 58 } as const;

export const tableOf = (listenPort: number): string => `inet buoy_gateway_${listenPort}`;

export function portOfTable(table: string): number | undefined {
  return Number(/^inet buoy_gateway_(\d+)$/.exec(table)?.[1]) || undefined;
}

export interface Opening {
  readonly ports: readonly Port[];
  /** They are kube-proxy's to take. A tenant can make it pass over a Service, and must not get the node's own ports so. */
  readonly isForwarded: boolean;
}

/**
 * Lets in only these ports of the VIP, and marks the replies, so that they and egress alone leave by the tunnel. Once the fence
 * has taken the VIP, nothing leaves: a stray packet would draw the gateway away from the next holder. `link` is an
 * index, since a name could pass to another's link.
 */
export function tunnelScript(
  tunnel: Pick<Tunnel, "vip" | "listenPort">,
  link: number,
  { ports, isForwarded }: Opening,
): string {
  const { vip, listenPort } = tunnel;
  const [table, ip] = [tableOf(listenPort), familyOf(vip) === 4 ? "ip" : "ip6"];
  const open = ports.flatMap(({ protocol, port }) => {
    const number = PROTOCOLS.get(protocol);
    return number ? `    ${ip} daddr ${vip} meta l4proto ${number} th dport ${port} goto admitted\n` : [];
  });
  const closed = isForwarded ? `iif ${link} meta l4proto != ${ICMP[familyOf(vip)]} ct status & dnat == 0 drop` : "";
  const marking = `ct direction reply ct mark & ${CAME_THROUGH} != 0 ct original ${ip} daddr ${vip} meta mark set ${markOf(listenPort)}`;
  return `table ${table}
delete table ${table}
table ${table} {
  chain admitted {
    ct mark set ct mark | ${CAME_THROUGH}
  }
  chain arriving {
    ct direction reply accept
    ${ip} daddr ${vip} meta l4proto ${ICMP[familyOf(vip)]} goto admitted
${open.join("")}    drop
  }
  chain prerouting {
    type filter hook prerouting priority -140; policy accept;
    iif ${link} goto arriving
    ${marking}
    ct direction original ct status & snat != 0 ct reply ${ip} daddr ${vip} meta mark set ${markOf(listenPort)}
  }
  chain input {
    type filter hook input priority -10; policy accept;
    ${closed}
  }
  chain output {
    type route hook output priority -140; policy accept;
    ${marking}
  }
  chain postrouting {
    type filter hook postrouting priority 110; policy accept;
    oif ${link} ${ip} saddr ${vip} fib saddr type local accept
    oif ${link} drop
  }
}
`;
}

export interface Grant {
  readonly addresses: readonly Ip[];
  readonly problem: Problem | undefined;
}

/**
 * Which of the tunnels' addresses each Service gets. An address stays with the namespace whose Service has it in its
 * status, which a tenant cannot write, and otherwise goes to the oldest that asks.
 */
export function grantTunnels<S extends Service>(
  services: readonly S[],
  offered: readonly Ip[],
  vips: readonly Ip[],
): Map<S, Grant> {
  const ours = services.filter(({ isOurs }) => isOurs);
  const askedBy = ({ requested, ingress }: Service): readonly Ip[] => (requested.length > 0 ? requested : ingress);
  const owners = new Map(
    offered.map((address) => {
      const askers = ours.filter((each) => askedBy(each).includes(address));
      return [address, askers.find(({ ingress }) => ingress.includes(address)) ?? askers[0]];
    }),
  );
  const refusal = (service: Service, address: Ip): Problem | undefined => {
    if (vips.includes(address)) return PROBLEMS.addressTaken(address, "the API's VIP");
    if (!offered.includes(address)) {
      const fix = "Add one to the Secret wireguard, or ask for the vip of one that is there.";
      return { id: "no-tunnel", message: `it asks for ${address}, which no tunnel has`, fix };
    }
    const owner = owners.get(address);
    return owner?.namespace === service.namespace ? undefined : PROBLEMS.addressTaken(address, "another namespace's");
  };
  return new Map(
    ours.map((service) => {
      const asked = askedBy(service);
      const refusals = asked.map((address) => refusal(service, address));
      const lack = asked.length === 0 ? PROBLEMS.notAllocated() : refusals.find(Boolean);
      return [service, { addresses: asked.filter((_, index) => !refusals[index]), problem: service.fault ?? lack }];
    }),
  );
}
