import type { Ip } from "../../base/address.ts";
import { OperatorError } from "../../base/errors.ts";
import { type Answer, askDaemon, findDaemons } from "../control.ts";

/** Whether that daemon has one of these VIPs on a mesh, and if so, whether it yields them to another. */
export function meshRoleIn(answer: Answer | undefined, vips: readonly Ip[]): "leads" | "yields" | undefined {
  if (answer?.yields?.some((vip) => vips.includes(vip))) return "yields";
  const serves = answer?.addresses.some(
    (each) => each.mesh && each.reason !== "stopped" && vips.includes(each.address),
  );
  return serves ? "leads" : undefined;
}

/** Looks for the other of a `buoy run --servers` and a manager that have the same VIP on this host. */
export class Companion {
  readonly #vips: readonly Ip[];
  readonly #role: "leads" | "yields";
  /** Sockets that have answered as something else, which a daemon remains for life. */
  #strangers: readonly string[] = [];

  constructor(vips: readonly Ip[], role: "leads" | "yields") {
    this.#vips = vips;
    this.#role = role;
  }

  /** Its status, if it is there and answers. */
  async find(): Promise<Answer | undefined> {
    const sockets = findDaemons();
    this.#strangers = this.#strangers.filter((socket) => sockets.includes(socket));
    const answers = sockets.filter((socket) => !this.#strangers.includes(socket)).map((socket) => this.#ask(socket));
    return (await Promise.all(answers)).find((answer) => answer !== undefined);
  }

  async #ask(socket: string): Promise<Answer | undefined> {
    try {
      const answer = await askDaemon(socket, { command: "status" });
      if (meshRoleIn(answer, this.#vips) === this.#role) return answer;
      if (answer) this.#strangers = [...this.#strangers, socket];
    } catch (error) {
      // A frozen daemon serves nothing.
      if (!(error instanceof OperatorError)) throw error;
    }
    return undefined;
  }
}
