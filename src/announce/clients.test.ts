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

test("a kernel that cannot reset draws a warning, which goes when it can", () => {
  let supported = false;
  const connections = { list: () => [], reset: () => ({ reset: 0, supported }), tickle: () => true, close() {} };
  const clients = new Clients({ connections, vips: [ip("192.0.2.9")], toMembers() {} });
  const withdraw = vi.fn();
  clients.resetAround(withdraw);
  expect(withdraw).toHaveBeenCalledOnce();
  expect(clients.warning).toMatchObject({ id: "no-resets", fix: expect.stringContaining("CONFIG_INET_DIAG_DESTROY") });
  supported = true;
  clients.resetAround(withdraw);
  expect(clients.warning).toBeUndefined();
});
