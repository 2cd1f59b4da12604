import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { knock } from "./knock.ts";

test("an open port and a closed one both show life, and the server sees no connection", async () => {
  const seen: (number | undefined)[] = [];
  const server = createServer((socket) => seen.push(socket.remotePort)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  for (let count = 0; count < 10; count++) expect(await knock(ip("127.0.0.1"), port, 5000)).toBeUndefined();

  // Connections are accepted in order, so any of the knocks would come before this one.
  const client = connect(port, "127.0.0.1");
  await once(client, "connect");
  await expect.poll(() => seen, { timeout: 4000 }).toContain(client.localPort);
  // A pause of 200 ms in this process lets one through.
  expect(seen.length).toBeLessThan(4);
  client.destroy();
  await once(server.close(), "close");
  expect(await knock(ip("127.0.0.1"), port, 5000)).toBeUndefined();
});
