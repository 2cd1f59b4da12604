// Each scene has a release use some of its formats, and keeps what it wrote.
import { join } from "node:path";
import { Dnsmasq } from "../lab/lib/dnsmasq.ts";
import { type Capture, HELLO, type Host, until } from "../lab/lib/index.ts";
import { kubernetesTools } from "../lab/lib/kubernetes/tools.ts";
import { startRouter } from "../lab/lib/routers/index.ts";
import { endpointSlice, service } from "../lab/lib/services/index.ts";
import { joinByWireGuard, LEDGER, POOL } from "../lab/mesh-site.ts";
import { PATIENCE, type Recorder } from "./recorder.ts";
import { STORY } from "./story.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const SERVICES = "/api/v1/namespaces/default/services";
const [VIP] = STORY.vips;
const ETHERNET_BYTES = 14;

const CONFIG = `vip: [${STORY.vips.map((vip) => `"${vip}"`).join(", ")}]
election: kubernetes
cluster-name: fixtures
services: true
pool: "${STORY.pool}"
key-file: /etc/buoy.key
check: none
dead-after: 2s
lease-duration: 8
renew-deadline: 6
retry-period: 1
`;

const requesting = (name: string, addresses: string, families: (4 | 6)[] = [4]) =>
  service(name, { families, annotations: { "kube-vip.io/loadbalancerIPs": addresses } });

/** The last frame of each sender, kind and length, since frames of one length differ mostly in their counters. */
function framesIn(captures: readonly Capture[], nodes: readonly Host[]): object[] {
  const frames = captures.flatMap((capture) => capture.frames({ etherType: HELLO }));
  const unlike = frames.map(({ source, bytes }): [string, object] => {
    const frame = bytes.subarray(ETHERNET_BYTES);
    const node = nodes.find(({ mac }) => mac === source)?.name;
    return [`${node} ${frame[5]} ${frame.readUInt16BE(6)}`, { node, mac: source, hex: frame.toString("hex") }];
  });
  return [...new Map(unlike).values()];
}

export async function linkAndApi(recorder: Recorder): Promise<void> {
  const { site, keep, kubeconfig } = recorder;
  const [a, b, c] = site.nodes;
  const captures = await Promise.all([a.capture(), b.capture()]);
  const start = async (host: Host) => {
    await host.writeFile("/etc/buoy.key", STORY.keyFile);
    await host.writeFile("/etc/buoy.yaml", CONFIG);
    return recorder.start(host, "--config", "/etc/buoy.yaml", "--kubeconfig", kubeconfig);
  };
  const first = await start(a);
  await first.reaches("holding", PATIENCE.withinMs);
  await a.listen(STORY.port);
  await site.client.connect(VIP, STORY.port);
  const web = requesting("web", STORY.web.join(), [4, 6]);
  await site.api.create(web, service("pooled"), requesting("refused", "not-an-address"));
  await site.api.create(endpointSlice(service("pooled"), ["a"]));
  await site.addresses(web, service("pooled"));
  const daemons = [first, await start(b), await start(c)];
  for (const daemon of daemons.slice(1)) await daemon.reaches("standby", PATIENCE.withinMs);
  const hasClient = ({ bytes }: { bytes: Buffer }) =>
    bytes[ETHERNET_BYTES + 5] === 2 && bytes[ETHERNET_BYTES + 7] !== 15;
  await until(() => captures[0].frames({ etherType: HELLO }).some(hasClient), { ...PATIENCE, what: "a connection" });

  await recorder.command(a, "drain", "c");
  await recorder.command(a, "rebalance");
  for (const to of ["a", "b"]) await recorder.command(c, "move", STORY.web[0], "--to", to);
  await recorder.command(c, "move", VIP, "--to", "b");
  keep("services.json", await recorder.objects(SERVICES, /holder\\":\\"b\\"[^}]*pinned/));
  keep("leases.json", await recorder.objects(LEASES, /plndr-cp-lock.*kube-buoy\/drains.*?holderIdentity":"b"/));
  const status = ["status", "--format", "json"];
  keep("status.json", {
    local: JSON.parse(await recorder.command(b, ...status)),
    throughApi: JSON.parse(await recorder.command(site.client, ...status, "--kubeconfig", kubeconfig)),
  });
  keep("control.json", [...recorder.talks.values()]);
  keep("metrics.txt", await recorder.metrics(a));

  // The holder would take the order off the Lease at once.
  for (const daemon of daemons) daemon.freeze();
  const moved = recorder.command(site.client, "move", VIP, "--to", "a", "--kubeconfig", kubeconfig);
  const named = `${LEASES}?fieldSelector=metadata.name=plndr-cp-lock`;
  const [move] = await recorder.objects(named, /kube-buoy\/move/);
  for (const daemon of daemons) daemon.thaw();
  await moved;
  for (const capture of captures) await capture.stop();
  keep("frames.json", framesIn(captures, site.nodes));

  await site.lab.filter(HELLO);
  const [unheard] = await recorder.objects(named, /kube-buoy\/unheard/);
  keep("lease-notes.json", { move, unheard });
  keep("buoy.yaml", CONFIG);
  keep("buoy.key", STORY.keyFile);
}

export async function etcd(recorder: Recorder): Promise<void> {
  const { cluster, nodes, client } = recorder.site;
  const file = (name: string): string => join(cluster.folder(), "pki/etcd", name);
  const [ca, cert, key] = [file("ca.crt"), file("healthcheck-client.crt"), file("healthcheck-client.key")];
  const url = cluster.etcd().clientUrl;
  const files = ["--etcd-ca-file", ca, "--etcd-cert-file", cert, "--etcd-key-file", key];
  const args = ["--vip", VIP, "--election", "etcd", "--etcd-endpoints", url, "--dead-after", "2s", ...files];
  await recorder.start(nodes[0], ...args).reaches("holding", PATIENCE.withinMs);
  recorder.start(nodes[2], ...args);
  await recorder.command(nodes[0], "drain", "c");
  const etcdctl = join((await kubernetesTools()).etcd, "../etcdctl");
  const options = [`--endpoints=${url}`, `--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`];
  const stored = async (): Promise<string[] | false> => {
    const text = await client.run([etcdctl, ...options, "get", "--prefix", "kube-system-plndr-cp-lock"]);
    return text.includes("kube-buoy/drains") && text.trim().split("\n");
  };
  const lines = await until(stored, { ...PATIENCE, what: "the record in etcd" });
  recorder.keep(
    "etcd.json",
    lines.flatMap((name, at) => (at % 2 === 0 ? { key: name, value: lines[at + 1] } : [])),
  );
}

export async function dhcp(recorder: Recorder): Promise<void> {
  const { site, kubeconfig } = recorder;
  const server = await new Dnsmasq(site.lab).start();
  recorder.start(site.nodes[0], "--services", "--kubeconfig", kubeconfig);
  await site.api.create(requesting("leased", "0.0.0.0,::", [4, 6]));
  const [leased] = await recorder.objects(SERVICES, /^(?=(.*"Leased"){2}).*"ingress":\[[^\]]*\},\{/);
  recorder.keep("dhcp.json", leased);
  await server.stop();
}

export async function bgp(recorder: Recorder): Promise<void> {
  const { site, kubeconfig } = recorder;
  const [a] = site.nodes;
  const router = await startRouter("bird", site.lab.gateway, {
    as: 64512,
    neighbours: [{ address: a.ipv4, as: 64513 }],
  });
  const peer = ["--bgp-as", "64513", "--bgp-peer", `${site.lab.gateway.ipv4} as=64512`];
  recorder.start(
    a,
    "--vip",
    "192.0.2.9",
    "--pool",
    "192.0.2.64/28",
    "--check",
    "none",
    "--kubeconfig",
    kubeconfig,
    ...peer,
  );
  await site.api.create(service("routed"));
  await router.learns(2);
  const leases = await recorder.objects(LEASES, /reaches\\":\{\\"a[^\]]*peer/);
  const status = JSON.parse(await recorder.command(a, "status", "--format", "json"));
  recorder.keep("bgp.json", { leases, status, metrics: await recorder.metrics(a) });
}

export async function mesh(recorder: Recorder): Promise<void> {
  const { site, kubeconfig } = recorder;
  const tunnels = await joinByWireGuard(site);
  for (const host of [site.server, site.client])
    recorder.start(host, ...tunnels.command([site.server]).slice(1), "--pool", POOL, "--kubeconfig", kubeconfig);
  await site.api.create(requesting("meshed", STORY.meshService));
  const noted = async (): Promise<boolean> => (await site.client.attempt(LEDGER)).stdout.includes(STORY.meshService);
  await until(noted, { ...PATIENCE, what: "a note in the ledger" });
  recorder.keep("mesh.json", {
    // Netlink messages, after four bytes of iproute2's own.
    ledger: await site.client.run("ip route save table 45232 | tail -c +5 | od -An -v -tx1 | tr -d ' \\n'"),
    status: JSON.parse(await recorder.command(site.client, "status", "--format", "json")),
    metrics: await recorder.metrics(site.client),
  });
}
