import { test } from "vitest";
import { leavesIllHolder, ridesOut } from "../kube-stories.ts";
import { sharedPlane } from "../lib/kubernetes/plane.ts";

const open = sharedPlane("three");

test("row 6: nothing drops, moves or exits while every API server is frozen, nor in the recovery", async () => {
  const scene = await open();
  const apis = scene.nodes.map((host) => scene.cluster.api(host));
  await ridesOut(scene, { begin: () => apis.map((api) => api.freeze()), end: () => apis.map((api) => api.thaw()) });
});

test("row 6: nothing drops, moves or exits while every API server is stopped, nor as they start again", async () => {
  const scene = await open();
  const apis = scene.nodes.map((host) => scene.cluster.api(host));
  await ridesOut(scene, { begin: () => Promise.all(apis.map((api) => api.stop())), end: () => scene.startServers() });
});

test.each(["stopped", "cut off from etcd"] as const)(
  "row 8: the address leaves a holder whose API server is %s",
  async (fault) => {
    const scene = await open();
    await leavesIllHolder(scene, scene.nodes[0], fault);
  },
);

test.each(["stopped", "frozen"] as const)(
  "row 8: the address leaves a holder whose API server is %s, under --anonymous-auth=false",
  async (fault) => {
    const scene = await open();
    await leavesIllHolder(scene, scene.nodes[1], fault);
  },
);
