// The web page, in a real browser. full/web.test.ts has the other modes, and full/watch.test.ts has status --watch.
import { expect, test } from "vitest";
import { VIP4 } from "./lib/index.ts";
import { openLab } from "./lib/vitest.ts";
import { visit, WEB } from "./web-lab.ts";

const MARKUP = "<img/src=x/onerror=alert(1)><b>&amp;";
const PATIENCE = { timeout: 20_000, interval: 100 };

test("the page shows a failover with its reason, markup in a name as text, and the loss of its daemon", async () => {
  const lab = await openLab({ gateway: true });
  const [a, b] = await lab.hosts("a", "b");
  const run = ["run", "--vip", VIP4, "--dead-after", "1s"];
  await a.buoy([...run, "--node-name", MARKUP]).reaches("holding");
  const daemon = b.buoy([...run, ...WEB]);
  await expect.poll(() => daemon.output(), PATIENCE).toContain("the web page is at");
  const { page, texts, faults } = await visit(lab, b);
  await expect.poll(() => texts("#nodes tbody tr"), PATIENCE).toEqual([`${MARKUP} 1`, "b this node 0"]);
  expect(await texts("#addresses tbody tr")).toEqual([expect.stringContaining(`${VIP4} VIP on the link ${MARKUP} b`)]);

  await a.powerOff();
  const why = `${MARKUP} stopped answering`;
  await expect
    .poll(() => texts("#timeline li"), PATIENCE)
    .toEqual([expect.stringContaining(`${VIP4} ${MARKUP}→ b ${why}`)]);
  expect(await page.locator("main img").count()).toBe(0);
  expect(await daemon.status()).toMatchObject({
    timeline: [{ addresses: [VIP4], from: [MARKUP], to: ["b"], reason: "silent", why }],
  });

  for (const url of ["http://127.0.0.1:2112/", "http://127.0.0.1:2112/view.json"])
    expect(await b.run(["curl", "--silent", "--write-out", "%{http_code}", url])).toMatch(/404$/);
  expect((await b.attempt(["curl", "--silent", `http://${b.ipv4}:2180/`])).status).toBe(7);

  expect(await page.isVisible("#lost")).toBe(false);
  expect(await daemon.stop()).toBe(0);
  await expect.poll(() => texts("#lost"), PATIENCE).toEqual([expect.stringContaining("Lost the daemon")]);
  expect(faults).toEqual([]);
});
