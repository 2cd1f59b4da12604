import { expect, test } from "vitest";
import { PROBLEMS } from "../../../plan/balance/status.ts";
import { balancingImpaired } from "./balancing.ts";

const backend = (address: string, well: boolean) => ({ address, port: 6443, well, fault: well ? null : "no answer" });
const sound = {
  address: "192.0.2.9",
  port: 6443,
  state: "spreading",
  backends: [backend("192.0.2.1", true)],
  warnings: [],
};
const found = (...ports) =>
  Array.from(balancingImpaired.find({ all: () => ports }), ({ severity, message }) => `${severity} ${message}`);

test("a balancer's troubles are told once, and are an error only where nothing else serves", () => {
  expect(found(sound)).toEqual([]);
  const backends = [...sound.backends, backend("192.0.2.2", false)];
  expect(found({ ...sound, backends })).toEqual([expect.stringMatching(/^warning.*192.0.2.2:6443 fails/)]);
  const failed = { ...sound, state: "failed", warnings: [PROBLEMS.noTable("nft is not installed")] };
  expect(found(failed, { ...failed, port: 9345 })).toEqual([expect.stringMatching(/^warning.*nft is not/)]);
  expect(found({ ...failed, address: "127.0.0.1" })).toEqual([expect.stringMatching(/^error/)]);
});
