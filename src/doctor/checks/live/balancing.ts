import { hostPort } from "../../../base/address.ts";
import { onHost } from "../../model/membership.ts";
import type { Check } from "../check.ts";

export const balancingImpaired: Check = {
  id: "balancing-impaired",
  title: "buoy does not spread a port over all of its servers",
  explanation:
    "Balancing needs nft, IP forwarding, a firewall that passes forwarded connections, and servers that pass their checks. buoy changes no sysctl and nobody else's rules, so it serves a VIP from its holder alone until the host allows more. A port of loopback has nothing to fall back on.",
  *find(model) {
    const said = new Set<string>();
    for (const { address, port, state, backends, warnings } of model.all("balancedPorts")) {
      const unwell = backends.filter(({ well }) => well === false);
      const outs = (unwell.length < backends.length ? unwell : []).map((each) => ({
        message: `the server ${hostPort(each.address, each.port)} fails its check (${each.fault})`,
        fix: "See that it runs, and that its firewall lets this node reach that port.",
      }));
      for (const { message, fix = "Run buoy status." } of [...warnings, ...outs]) {
        if (said.has(message)) continue;
        said.add(message);
        yield {
          severity: state === "failed" && ["127.0.0.1", "::1"].includes(address) ? "error" : "warning",
          at: onHost(),
          message: `Of ${hostPort(address, port)}, buoy says: ${message}.`,
          fix,
        };
      }
    }
  },
};
