import { connect } from "node:net";
import { codeOf, messageOf, OperatorError } from "../base/errors.ts";
import type { Peer } from "../proto/wireguard.ts";
import { decodeReply, isWholeReply } from "../proto/wireguard-text.ts";

const LIMITS = { chunkBytes: 16_384, replyBytes: 32 << 20, timeoutMs: 2000 };

export function socketOf(link: string): string {
  return `/var/run/wireguard/${link}.sock`;
}

/** One request to a userspace WireGuard. Its reply has the keys, so it is read only into buffers that are wiped. */
export function askSocket(
  path: string,
  request: string,
  action: string,
  look?: (reply: Buffer) => void,
): Promise<readonly Peer[]> {
  return new Promise((resolve, reject) => {
    const chunk = Buffer.allocUnsafeSlow(LIMITS.chunkBytes);
    let reply = Buffer.allocUnsafeSlow(LIMITS.chunkBytes);
    let length = 0;

    function end(): void {
      clearTimeout(timer);
      socket.destroy();
      chunk.fill(0);
      reply.fill(0);
    }

    function fail(cause: string): void {
      end();
      const fix = `Check that the link's WireGuard program runs, and that buoy may open ${path}. A container needs that folder mounted.`;
      reject(new OperatorError(`cannot ${action}: ${path} ${cause}`, { fix }));
    }

    function take(count: number): void {
      if (length + count > reply.length) {
        const larger = Buffer.allocUnsafeSlow(reply.length * 2);
        reply.copy(larger);
        reply.fill(0);
        reply = larger;
      }
      length += chunk.copy(reply, length, 0, count);
      if (length > LIMITS.replyBytes) fail("answers without end");
      else if (isWholeReply(reply.subarray(0, length))) finish();
    }

    function finish(): void {
      look?.(reply.subarray(0, length));
      const result = decodeReply(reply.subarray(0, length));
      if (!result.ok) fail(`does not answer as WireGuard does (${result.drop})`);
      else if (result.packet.errno !== 0) fail(`refused with errno ${result.packet.errno}`);
      else resolve(result.packet.peers);
      end();
    }

    const callback = (count: number): boolean => {
      take(count);
      return true;
    };
    const socket = connect({ path, onread: { buffer: chunk, callback } });
    const timer = setTimeout(fail, LIMITS.timeoutMs, "does not answer");
    socket.on("error", (error) => fail(`failed (${codeOf(error) ?? messageOf(error)})`));
    socket.on("end", () => fail("closed before it had answered"));
    socket.write(request);
  });
}
