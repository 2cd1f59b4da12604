// The format is specified in docs/hello.md.
import type { Connection } from "../base/network.ts";
import type { Decoded } from "./decoded.ts";
import { FieldReader, FieldWriter, reading } from "./fields.ts";
import { encodeFrame, type Frame, FrameKind } from "./frame.ts";

/** One frame's share of the holder's open connections. The frames of one listing have the same `round`. */
export interface ConnectionList {
  readonly round: number;
  readonly connections: readonly Connection[];
}

const Type = { round: 1, clients: 2 } as const;
/** As many IPv6 clients as fit a frame. */
const PER_FRAME = 54;

export function encodeConnections({ round, connections }: ConnectionList): Buffer[] {
  const byServer = new Map<string, Connection[]>();
  for (const connection of connections) {
    const key = `${connection.local} ${connection.localPort}`;
    const clients = byServer.get(key) ?? [];
    byServer.set(key, clients);
    clients.push(connection);
  }
  const head = new FieldWriter().uint(round, 4).as(Type.round);
  const frames: Buffer[] = [];
  for (const clients of byServer.values()) {
    for (let at = 0; at < clients.length; at += PER_FRAME) {
      const field = new FieldWriter();
      clients.slice(at, at + PER_FRAME).forEach(({ local, localPort, remote, remotePort }, index) => {
        if (index === 0) field.ip(local).uint(localPort, 2);
        field.ip(remote).uint(remotePort, 2);
      });
      frames.push(encodeFrame(FrameKind.connections, [head, field.as(Type.clients)]));
    }
  }
  return frames.length > 0 ? frames : [encodeFrame(FrameKind.connections, [head])];
}

export function decodeConnections({ fields }: Frame): Decoded<ConnectionList> {
  return reading(() => {
    let round: number | undefined;
    const connections: Connection[] = [];
    for (const { type, value } of fields) {
      const field = new FieldReader(value);
      if (type === Type.round) round = field.uint(4);
      if (type !== Type.clients) continue;
      const server = { local: field.ip(), localPort: field.uint(2) };
      while (field.more) connections.push({ ...server, remote: field.ip(), remotePort: field.uint(2) });
    }
    return round === undefined ? undefined : { round, connections };
  });
}
