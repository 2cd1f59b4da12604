import { expect, test } from "vitest";
import { until } from "./lib/index.ts";
import { service } from "./lib/services/index.ts";
import { eventually, sharedStage } from "./lib/services/stage.ts";
import { VIP } from "./mesh-lab.ts";
import { joinByWireGuard, K3S_ANSIBLE, LEDGER, POOL, pageFrom, said } from "./mesh-site.ts";

const open = sharedStage();

test("k3s-ansible's manager serves the VIP and Services on a mesh, and a peer follows them past a dead node", async () => {
  const stage = await open();
  const { site, visitor } = stage;
  const { client, server } = site;
  const mesh = await joinByWireGuard(site);
  const before = await mesh.allowed(client);
  const manager = await stage.manager(server, { ...K3S_ANSIBLE, svc_enable: "true", BUOY_POOL: POOL });
  stage.launch(client, [...mesh.command([server]), "--pool", POOL, "--kubeconfig", stage.kubeconfig]);
  const [anywhere] = await stage.expose("anywhere");
  const [local] = await stage.expose("local", { policy: "Local", selector: { pod: "web-b" } });

  await until(async () => (await client.run(`curl -sk --max-time 2 https://${VIP}:6443/livez`)) === "ok");
  expect(manager.log().find(({ message }) => /BGP cannot steer/.test(message))).toMatchObject({ level: "warn" });
  expect(said(manager, "peers-need-buoy")).toMatchObject([
    { fix: expect.stringContaining(`buoy ${mesh.command([server]).join(" ")}`) },
  ]);
  expect(await site.api.list("/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name=plndr-cp-lock")).toEqual(
    [],
  );

  await visitor.page(anywhere);
  expect(await visitor.page(local)).toMatchObject({ server: "web-b", client: mesh.address(client) });
  expect(await pageFrom(server, local)).toMatchObject({ server: "web-b", client: mesh.address(server) });

  // Its Node stays Ready, so only the peer's own tries can tell.
  const first = await until(() => mesh.listed(client, `${anywhere}/32`));
  await first.powerOff();
  await until(async () => stage.except(first).includes((await mesh.listed(client, `${anywhere}/32`)) ?? first));
  await visitor.page(anywhere);

  await site.api.delete(service("anywhere"), service("local"));
  await eventually(async () => {
    expect(await mesh.allowed(client)).toEqual({ ...before, server: [...before.server, `${VIP}/32`].sort() });
    expect((await client.attempt(LEDGER)).stdout).toBe("");
  });
});
