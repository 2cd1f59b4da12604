import type { Ip } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import type { Answer, ControlRequest } from "../daemon/control.ts";
import type { ServicesStatus } from "../services/status.ts";

export interface Move {
  readonly address: string;
  readonly to: string;
}

/** The members that announce a cluster's Services, reached through a daemon or through the API. */
export interface ServiceGroup {
  /** The status, if finding the group has just fetched it. */
  readonly found?: ServicesStatus;
  status(): Promise<ServicesStatus>;
  /** `to` is "" for the successor. */
  move(address: Ip, to: string): Promise<readonly Move[]>;
  rebalance(): Promise<readonly Move[]>;
  drain(node: string, drained: boolean): Promise<void>;
}

export function daemonHasStopped(): OperatorError {
  return new OperatorError("the daemon on this host has stopped", { fix: "Start it again." });
}

/** Undefined if that daemon serves no Services, or is of a release that knows none. */
export async function localServiceGroup(
  ask: (request: ControlRequest) => Promise<Answer | undefined>,
  { group }: Answer,
): Promise<ServiceGroup | undefined> {
  const status = async (): Promise<ServicesStatus> => {
    const services = (await ask({ command: "services" }))?.services;
    if (services) return services;
    throw daemonHasStopped();
  };
  const moves = async (request: ControlRequest): Promise<readonly Move[]> => (await ask(request))?.moves ?? [];
  // One that has named its group has Services, and must not seem well without them.
  const found = await (group ? status() : status().catch(() => undefined));
  if (!found) return undefined;
  return {
    found,
    status,
    move: (address, to) => moves({ command: "move-service", address, to }),
    rebalance: () => moves({ command: "rebalance" }),
    drain: async (node, drained) => void (await ask({ command: "drain", node, drained })),
  };
}
