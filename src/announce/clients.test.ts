import { expect, test, vi } from "vitest";
import { ip } from "../base/address.ts";
import { Clients } from "./clients.ts";

test("another VIP's list does not replace ours", async () => {
  const ours = { local: ip("192.0.2.9"), localPort: 443, remote: ip("192.0.2.100"), remotePort: 40000 };
  const tickle = vi.fn(() => true);
  const connections = { list: () => [], reset: () => ({ reset: 0, supported: true }), tickle, close() {} };
  const clients = new Clients({ connections, vips: [ours.local], toMembers() {} });
  clients.heard({ round: 1, connections: [ours] });
  clients.heard({ round: 2, connections: [{ ...ours, local: ip("192.0.2.10") }] });
  clients.holding(true);
  await vi.waitFor(() => expect(tickle.mock.calls[0]).toEqual([ours]));
  clients.close();
});
