import { onTestFailed } from "vitest";
import { Dnsmasq } from "./lib/dnsmasq.ts";

/** dnsmasq's T1 and T2, which are all that can be made short. */
export const HASTY = ["--dhcp-option=option:T1,3", "--dhcp-option=option:T2,6"];

export const asking = (addresses: string, more = {}, options = {}) => ({
  ...options,
  annotations: Object.fromEntries(
    Object.entries({ loadbalancerIPs: addresses, ...more }).map(([key, value]) => [`kube-vip.io/${key}`, value]),
  ),
});

/** A server that goes with the test. */
export function serverOn(stage): Dnsmasq {
  const server = new Dnsmasq(stage.site.lab);
  stage.atEnd(() => server.stop());
  onTestFailed(() => console.error(server.log().split("\n").slice(-40).join("\n")));
  return server;
}

export async function recordOf(stage, name: string, family = 4) {
  const { status } = await stage.read(name);
  const condition = status.conditions?.find(({ type }) => type === `kube-buoy/DHCPv${family}`);
  return condition && JSON.parse(condition.message);
}
