// What MetalLB shows of its work, on a real API server, under the rights that buoy's manifest gives.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { sleep } from "../lib/index.ts";
import { addressPool, metallb, RIGHTS, rule, service, services } from "../lib/services/index.ts";
import { defineMetallb, metallbPath, STATUS_KINDS } from "../lib/services/metallb.ts";
import { eventually, type Stage, sharedStage } from "../lib/services/stage.ts";
import { ROUTED_POOLS, rackOf, TOR } from "../rack.ts";
import { torPeer } from "../routed-stories.ts";

const open = sharedStage({ metallb: true });
const POOL = addressPool("link", ["198.18.8.0/27"]);
const statusesOf = async ({ api }: Stage, kind: string) =>
  (await api.list(metallbPath(kind))).map(({ status }) => status);

test("without the kinds or the rights, the addresses work, and the status says what is not written", async () => {
  const stage = await open();
  const [a] = stage.nodes;
  const reading = rule("metallb.io", "*", "list watch");
  stage.kubeconfig = await stage.site.kubeconfig("reader", [...RIGHTS["k3s-ansible"], reading]);
  await stage.api.create(POOL);
  await stage.form([], [a]);
  await stage.visitor.pages(await stage.expose("web"));
  await eventually(async () => {
    const { stdout } = await stage.cli(["status"], a);
    expect(stdout).toMatch(/IPAddressPool: not written, since .*ipaddresspools/);
    expect(stdout).toContain("ServiceL2Status: not written, since the cluster has no such kind");
  });
  expect((await stage.status(a)).warnings).toEqual([]);
}, 120_000);

test("statuses, Events and metrics follow the Services, and nothing is written at rest", async () => {
  const stage = await open();
  const { api, site } = stage;
  await defineMetallb(api, STATUS_KINDS);
  const manifest = await site.client.cli(["manifest", "rbac", "--services"]);
  const rules = parseAllDocuments(manifest.stdout).flatMap((each) => each.toJS().rules ?? []);
  // The lab waits for the last rule, and asks without a name or a subresource.
  stage.kubeconfig = await site.kubeconfig("generated", [...rules, rule("", "nodes", "list")]);
  await rackOf(stage);
  await api.create(
    ...[POOL, addressPool("routed", [ROUTED_POOLS[0]], { autoAssign: false }), torPeer()],
    metallb("BGPAdvertisement", "routed", { ipAddressPools: ["routed"] }),
    metallb("ServiceL2Status", "a-speakers", {}),
  );
  await stage.form(["--listen", "127.0.0.1:9120"]);
  const [web] = await stage.expose("web");
  const [far] = await stage.expose("far", { annotations: { "metallb.io/address-pool": "routed" } });
  await api.create(service("lost", { annotations: { "metallb.io/address-pool": "none" } }));
  const first = await stage.holder(web);
  const shows = (kind: string, wanted: unknown[]) =>
    eventually(async () => {
      const found = (await statusesOf(stage, kind)).filter(Boolean);
      expect(found).toEqual(expect.arrayContaining(wanted));
      expect(found).toHaveLength(wanted.length);
    });
  const answered = ({ name }) => [
    { node: name, serviceName: "web", serviceNamespace: "default", interfaces: [{ name: "eth0" }] },
  ];
  const routed = (hosts) =>
    hosts.map(({ name }) => ({ node: name, serviceName: "far", serviceNamespace: "default", peers: ["tor"] }));
  const counted = (used: number) => ({
    assignedIPv4: used,
    availableIPv4: 32 - used,
    assignedIPv6: 0,
    availableIPv6: 0,
  });
  await shows("ServiceL2Status", answered(first));
  await shows("ServiceBGPStatus", routed(stage.nodes));
  await shows("IPAddressPool", [counted(1), counted(1)]);
  await shows("ConfigurationState", [{ result: "Valid" }]);
  const events = async () =>
    (await api.list("/api/v1/namespaces/default/events"))
      .map((each) => `${each.involvedObject.name} ${each.reason} ${each.message}`)
      .join("\n");
  for (const line of [
    `web IPAllocated Assigned IP ["${web}"]`,
    `web nodeAssigned announcing from node "${first.name}"`,
    "lost AllocationFailed",
  ])
    await eventually(async () => expect(await events()).toContain(line));

  const scrape = (host) => host.run("curl -sS --noproxy '*' http://127.0.0.1:9120/metrics");
  const metrics = await scrape(first);
  for (const line of [
    `metallb_speaker_announced{service="default/web",protocol="layer2",node="${first.name}",ip="${web}"} 1`,
    `metallb_speaker_announced{service="default/far",protocol="bgp",node="${first.name}",ip="${far}"} 1`,
    `metallb_bgp_session_up{peer="${TOR}:179"} 1`,
    `frrk8s_bgp_announced_prefixes_total{peer="${TOR}"} 1`,
    "metallb_k8s_client_config_stale_bool 0",
  ])
    expect(metrics).toContain(line);
  for (const name of ["responses_sent", "gratuitous_sent"])
    expect(metrics).toMatch(new RegExp(`metallb_layer2_${name}{ip="${web}"} [1-9]`));
  const everyones = (await Promise.all(stage.nodes.map(scrape))).join("");
  expect(everyones.match(/^metallb_allocator_addresses_total{pool="link"}.*/gm)).toEqual([
    expect.stringMatching(/ 32$/),
  ]);
  expect(everyones.match(/protocol="layer2"/g)).toHaveLength(1);

  const typo = metallb("BGPPeer", "typo", { myASN: 1, peerASN: 2, peerAddress: "nowhere" });
  await api.create(typo);
  await shows("ConfigurationState", [{ result: "Invalid", errorSummary: expect.stringContaining("BGPPeer typo") }]);
  expect(await scrape(first)).toContain("metallb_k8s_client_config_stale_bool 1");
  await api.delete(typo);
  await shows("ConfigurationState", [{ result: "Valid" }]);

  // Both the holder and the writer go.
  const gone = [...new Set([first, await stage.placer()])];
  for (const host of gone) await stage.daemon(host).stop();
  await shows("ServiceL2Status", answered(await stage.holder(web, stage.except(...gone))));
  await shows("ServiceBGPStatus", routed(stage.except(...gone)));

  const many = services("many", 20);
  const began = Date.now();
  await api.create(...many);
  await shows("IPAddressPool", [counted(21), counted(1)]);
  await eventually(async () => expect((await statusesOf(stage, "ServiceL2Status")).filter(Boolean)).toHaveLength(21));
  await eventually(async () => expect((await events()).match(/^many-\d+ nodeAssigned/gm)).toHaveLength(20));
  const writes = async (since: number) =>
    (await site.requests(since, "generated")).filter(
      ({ verb, requestURI }) => /metallb|events/.test(requestURI) && !["watch", "list"].includes(verb),
    );
  expect((await writes(began)).filter(({ requestURI }) => requestURI.includes("servicel2statuses"))).toHaveLength(40);
  await sleep(3000);
  const rested = Date.now();
  await sleep(6000);
  expect(await writes(rested)).toEqual([]);

  await api.delete(...many, service("web"), service("far"));
  await shows("IPAddressPool", [counted(0), counted(0)]);
  await shows("ServiceBGPStatus", []);
  await eventually(async () =>
    expect(await api.list(metallbPath("ServiceL2Status"))).toMatchObject([{ metadata: { name: "a-speakers" } }]),
  );
}, 240_000);
