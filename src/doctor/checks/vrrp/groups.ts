import type { Ip } from "../../../base/address.ts";
import { type Model, view } from "../../model/model.ts";
import { describePlace } from "../../model/setting.ts";
import type { VrrpHost, VrrpInstance } from "../../model/vrrp.ts";

export const OWNER_PRIORITY = 255;

export interface Member extends VrrpInstance {
  readonly host: VrrpHost;
}

export const everyMemberOf = view((model: Model): readonly Member[] =>
  model.all("vrrpHosts").flatMap((host) => host.instances.map((instance) => ({ ...instance, host }))),
);

/** Those that keepalived runs. */
export const membersOf = view((model: Model): readonly Member[] =>
  everyMemberOf(model).filter(({ host }) => !host.isBuoy),
);

/** The instances of several hosts that share an address, and so are meant to elect one holder. */
export const groupsOf = view((model: Model): readonly (readonly [Member, ...Member[]])[] => {
  const byAddress = new Map<Ip, [Member, ...Member[]]>();
  for (const member of everyMemberOf(model)) {
    const addresses = addressesOf(member);
    const known = addresses.map((address) => byAddress.get(address)).find((group) => group !== undefined);
    if (known && known.at(-1)?.host !== member.host) known.push(member);
    const group = known ?? [member];
    for (const address of addresses) if (!byAddress.has(address)) byAddress.set(address, group);
  }
  return [...new Set(byAddress.values())].filter((group) => group.length > 1);
});

export function addressesOf({ addresses }: VrrpInstance): Ip[] {
  return addresses.items.map(({ value }) => value);
}

/** Its addresses, for a message. */
export function describeAddresses(instance: VrrpInstance): string {
  const [first = "the address", ...others] = addressesOf(instance);
  return others.length === 0 ? first : `${first} and ${others.length === 1 ? others[0] : `${others.length} more`}`;
}

export function describeMember({ at, host }: Member): string {
  return host.id === undefined ? describePlace(at) : `${describePlace(at)} (@${host.id})`;
}

/** Undefined where the list of peers cannot be seen. */
export function isUnicast({ peers }: VrrpInstance): boolean | undefined {
  return peers.items.length > 0 ? true : peers.isPartial ? undefined : false;
}
