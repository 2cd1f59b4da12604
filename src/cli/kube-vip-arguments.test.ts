import fc from "fast-check";
import { expect, test } from "vitest";
import { commandFirst } from "./kube-vip-arguments.ts";

test.each([
  ["manager --arp", "manager --arp"],
  ["service --interface eth0", "manager --interface eth0"],
  ["--log 5 --arp manager --log=0", "manager --log 5 --arp --log=0"],
  ["-n manager --arp=false service", "manager -n manager --arp=false"],
  ["--interface eth0 manifest pod --arp", "manifest pod --interface eth0 --arp"],
  ["run --vip 192.0.2.9 --node-name manager", "run --vip 192.0.2.9 --node-name manager"],
  ["drain service", "drain service"],
  ["--help", "--help"],
  ["--interface manager", "--interface manager"],
])("%s is read as %s", (line, read) => {
  expect(commandFirst(line.split(" ")).join(" ")).toBe(read);
});

test("no argument is lost or made up", () => {
  const word = fc.oneof(fc.constantFrom("manager", "manifest", "pod", "--log", "--arp", "-n", "--"), fc.string());
  const keepsAll = fc.property(fc.array(word), (args) => {
    expect(commandFirst(args).sort()).toEqual([...args].sort());
  });
  fc.assert(keepsAll, { seed: 1 });
});
