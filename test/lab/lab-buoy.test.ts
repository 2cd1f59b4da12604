import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { VIP4 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";

test("the lab gives buoy two capabilities, an empty PATH and nothing else", async () => {
  const a = await (await openLab()).host("a");
  const buoy = a.buoy(["run", "--vip", VIP4], { env: { GIVEN: "yes" } });
  await buoy.reaches("holding");

  const proc = (file: string) => readFileSync(`/proc/${buoy.pid}/${file}`, "utf8");
  // Bits 12 and 13 are NET_ADMIN and NET_RAW.
  expect(proc("status").match(/(?<=^Cap(Prm|Eff|Bnd):\s)\w+/gm)).toEqual(Array(3).fill("0000000000003000"));
  expect(proc("environ")).toBe("PATH=\0GIVEN=yes\0");
  expect(JSON.stringify(await buoy.status())).toContain(VIP4);
  expect((await a.cli(["--help"], { user: "nobody" })).status).toBe(0);
  expect(await buoy.stop()).toBe(0);
});
