import { parseIp } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { type AddressStatus, noOrdersThroughGateway } from "../elect/status.ts";
import type { Answer, ControlRequest, Pieces } from "./control.ts";
import type { Lookout } from "./lookout.ts";
import type { Parts } from "./parts.ts";

/** Carries out a request from the local socket. An OperatorError goes back to whoever asked. */
export function obey(
  request: ControlRequest,
  { vip, gateway, balance, router, services }: Parts,
  { log, status, lookout }: { readonly log: Log; readonly lookout: Lookout; status(): AddressStatus[] },
): Answer | Pieces {
  const answer = (more: Omit<Answer, "addresses"> = {}): Answer => ({ addresses: status(), ...more });
  const moving = (orders: ReadonlyMap<string, { readonly holder: string }> | undefined): Answer =>
    answer({ moves: Array.from(orders ?? [], ([address, { holder }]) => ({ address, to: holder })) });
  if (gateway && request.command !== "status" && request.command !== "services") throw noOrdersThroughGateway();
  switch (request.command) {
    case "status":
      return answer({
        group: gateway?.group ?? (services?.member && services.group),
        peers: router?.peers,
        balanced: balance?.status(),
        yields: vip?.yields,
        timeline: lookout.timeline,
      });
    case "services":
      return lookout.json();
    case "move":
      log("info", `asked to move the address to ${request.to || "the successor"}`);
      vip?.move?.(request.to);
      return answer();
    case "drain": {
      const drain = { node: request.node, drained: request.drained, stamp: Date.now() };
      vip?.drain?.(drain);
      services?.drain(drain);
      return answer();
    }
    case "move-service": {
      const address = parseIp(request.address);
      if (!address) throw new UsageError("that is not an IP address", { fix: "Give one as buoy status shows it." });
      log("info", `asked to move ${address} to ${request.to || "its successor"}`);
      return moving(services?.move(address, request.to));
    }
    case "rebalance":
      log("info", "asked to rebalance the Services' addresses");
      return moving(services?.rebalance());
  }
}
