import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { subnet } from "../../base/range.ts";
import { entriesLeft } from "./remains.ts";
import { Table } from "./table.ts";

const served = { vips: [ip("10.77.0.200")], pools: [subnet(ip("10.78.0.0"), 28)] };
const ledger = new Map([
  [ip("10.77.0.50"), "made"],
  [ip("10.77.0.51"), "borrowed"],
]);

test.each([
  ["10.77.0.1/32 10.77.0.200/32 10.78.0.0/28 10.77.0.50/32", "10.77.0.200/32 10.78.0.0/28 10.77.0.50/32"],
  ["10.77.0.1/32 10.77.0.51/32 10.77.0.0/24 10.78.0.3/32 10.77.0.200/30", ""],
  ["10.77.0.200/32", ""],
  ["10.77.0.50/32 fd77::1/128", ""],
])("of a peer's %s, buoy left [%s]", (entries, left) => {
  const allowed = entries
    .split(" ")
    .map((entry) => ({ ip: ip(entry.split("/")[0]), prefix: Number(entry.split("/")[1]) }));
  const found = entriesLeft(new Table([{ publicKey: "peer", allowed }]), served, ledger);
  expect(found.map(({ ip, prefix }) => `${ip}/${prefix}`).join(" ")).toBe(left);
});
