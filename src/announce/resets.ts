import type { Ip } from "../base/address.ts";
import { messageOf, OperatorError } from "../base/errors.ts";
import type { Connections } from "../linux/connections.ts";
import type { Explanation } from "../plan/ownership/explain.ts";

/** Resetting clients is a courtesy, and must never cost the address. So a failure is returned, as a warning. */
export function courteously(work: () => void): Explanation | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    const fix = error instanceof OperatorError ? error.fix : undefined;
    return { id: "no-resets", message: `idle clients will hang after a move: ${messageOf(error)}`, fix };
  }
}

export function resetAll(connections: Connections, vips: readonly Ip[]): void {
  if (connections.reset(vips).supported) return;
  throw new OperatorError("the kernel cannot reset connections", {
    fix: "Use a kernel with CONFIG_INET_DIAG_DESTROY, or TCP keep-alives in the clients.",
  });
}
