import type { Layer } from "../inputs.ts";
import { quote, type Report } from "../report.ts";
import { boolean, integer } from "../values/basic.ts";
import type { Sources } from "./sources.ts";
import { READ } from "./table.ts";

/** kube-vip's balancer listens here unless lb_port says otherwise, whatever `port` is. */
const LB_PORT = 6443;
const NOT_NAT = ["tunnel", "directroute", "bypass"];

/** `port` is the one on the VIP that leads to the servers' own. */
export function readBalance(
  found: Sources["given"],
  hasVip: boolean,
  report: Report,
): { readonly layer: Layer; readonly port: number | undefined } {
  // The Helm chart sets it by default, where it does nothing.
  const balance = hasVip ? found.get(READ.loadBalancer) : undefined;
  if (!balance || !report.take(balance.source, boolean.parse(balance.text))) return { layer: {}, port: undefined };
  const [port, method, interval] = [READ.loadBalancerPort, READ.forwarding, READ.backendInterval].map((setting) =>
    found.get(setting),
  );
  if (method && NOT_NAT.includes(method.text.toLowerCase()))
    report.warn(
      method.source,
      `buoy forwards by NAT, not by ${quote(method.text)}, so the servers see the holder's address`,
      "Set it to masquerade.",
    );
  // To kube-vip, 0 is the same as no value.
  const seconds = interval && report.take(interval.source, integer("seconds", 0, 3600).parse(interval.text));
  return {
    layer: { balance, "balance-check-every": interval && seconds ? { ...interval, text: `${seconds}s` } : undefined },
    port: (port && report.take(port.source, integer("port", 0, 65535).parse(port.text))) || LB_PORT,
  };
}
