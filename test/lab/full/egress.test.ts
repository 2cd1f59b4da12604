// Egress and the flushing of conntrack, with kube-proxy, pods and a server outside the cluster.
// It needs Debian's package conntrack.
import { expect, test } from "vitest";
import { EGRESS, leavesAs, outside, POD_CIDRS, seenAs, tablesOf } from "../egress-stories.ts";
import { doctor } from "../lib/doctor.ts";
import { type Host, stays } from "../lib/index.ts";
import { endpointSlice, namespace, service } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import { POOLS } from "../services-stories.ts";

const open = sharedStage();
const FLAGS = [...POOLS, "--egress", "--egress-pod-cidr", POD_CIDRS];
const MAIL = { app: "mail" };
const flows = (host: Host, filter: string) => host.run(`conntrack -L ${filter}`);

test("under kube-vip's settings and rights, egress follows the pod and its annotations, and leaves nothing", async () => {
  const stage = await open();
  const { site, api } = stage;
  const [a, b] = stage.nodes;
  const server = await outside(stage, 8081);
  await a.run("nft add table ip kube_vip_x_v4; nft add table ip kube_vip_v4");
  stage.kubeconfig = await site.kubeconfig("k3s-ansible");
  const env = { BUOY_POOL: POOLS[1], egress_podcidr: POD_CIDRS, egress_clean: "true", instance_name: "x" };
  for (const host of [a, b]) await stage.manager(host, env);
  const first = await site.pod("mail-1", a, MAIL);
  const [address] = await stage.expose("mail", { selector: MAIL, annotations: EGRESS });
  await leavesAs(first, server.ipv4, address);
  expect(await tablesOf(a)).not.toContain("kube_vip_x_v4");
  expect(await tablesOf(a)).toContain("kube_vip_v4");
  const noted = (pod: string | undefined) =>
    eventually(async () =>
      expect((await stage.read("mail")).metadata.annotations["kube-vip.io/active-endpoint"]).toBe(pod),
    );
  await noted(first.addresses[0]);
  expect(await stage.status(a)).toMatchObject({
    warnings: [],
    features: [{ feature: "egress", service: "default/mail", what: `${first.addresses[0]} leaves as ${address}` }],
  });

  const [web] = await stage.expose("web", { selector: { pod: "web-b" } });
  const { clusterIP } = (await stage.read("web")).spec;
  await leavesAs(first, clusterIP, first.addresses[0], 80);
  expect(web).not.toBe(address);

  const annotate = (notes: Record<string, string | null>) => {
    const entries = Object.entries(notes).map(([key, value]) => [`kube-vip.io/egress${key}`, value]);
    return api.patch(service("mail"), { metadata: { annotations: Object.fromEntries(entries) } });
  };
  await annotate({ "-destination-ports": "udp:53, tcp:8081" });
  await leavesAs(first, server.ipv4, a.ipv4);
  expect(await seenAs(first, server.ipv4, 8081)).toBe(address);
  await annotate({ "-denied-networks": `${server.ipv4}/32,198.18.0.0/24` });
  await leavesAs(first, server.ipv4, a.ipv4, 8081);
  await annotate({ "-destination-ports": null, "-denied-networks": null, "-allowed-networks": "198.18.0.0/24" });
  await leavesAs(first, server.ipv4, address);
  await annotate({ "-allowed-networks": "192.0.2.0/24" });
  await leavesAs(first, server.ipv4, a.ipv4);
  await annotate({ "-allowed-networks": null, "-no-internal-traffic": "true", "-detect-api-server": "true" });
  await leavesAs(first, clusterIP, address, 80);
  await annotate({ "-denied-networks": "10.0.0.0/8 }; flush ruleset" });
  await stage.says("mail", "BadEgress");
  await leavesAs(first, server.ipv4, a.ipv4);

  // A UDP flow that began without egress would keep the node's address for as long as it is used.
  await first.run(["bash", "-c", `echo >/dev/udp/${server.ipv4}/9999`]);
  expect(await flows(a, "-p udp --dport 9999")).toContain(`dst=${a.ipv4}`);
  await annotate({ "-denied-networks": null });
  await eventually(async () => expect(await flows(a, "-p udp --dport 9999")).toBe(""));

  await a.run("nft delete table inet buoy_egress");
  await leavesAs(first, server.ipv4, address);

  const second = await site.pod("mail-2", b, MAIL);
  expect(await flows(a, `--reply-dst ${address}`)).not.toBe("");
  await site.removePod(first);
  await leavesAs(second, server.ipv4, address);
  await noted(second.addresses[0]);
  await eventually(async () => expect(await tablesOf(a)).not.toContain("buoy_egress"));
  await eventually(async () => expect(await flows(a, `--reply-dst ${address}`)).toBe(""));

  await annotate({ "": null });
  await leavesAs(second, server.ipv4, b.ipv4);
  await noted(undefined);
  await annotate({ "": "true" });
  await leavesAs(second, server.ipv4, address);
  await stage.daemon(b).stop();
  expect(await tablesOf(b)).not.toContain("buoy_egress");
  expect(await flows(b, `-s ${second.addresses[0]} --reply-dst ${address}`)).toBe("");
}, 240_000);

test("a tenant captures neither another's pod, nor the node, nor another's address", async () => {
  const stage = await open();
  const { site, api } = stage;
  const [a] = stage.nodes;
  const [server] = await Promise.all([outside(stage), stage.form(FLAGS, [a]), api.apply(namespace("tenant"))]);
  const victim = await site.pod("victim", a, MAIL);
  const annotations = { ...EGRESS, "kube-vip.io/active-endpoint": victim.addresses[0] };
  const thief = service("thief", { namespace: "tenant", selector: MAIL, annotations });
  const endpoints = [{ nodeName: "a", addresses: [victim.addresses[0]], conditions: { ready: true } }];
  const own = await site.pod("own", a, { app: "own" }, "tenant");
  const onHost = { ...own.resource, metadata: { name: "host", namespace: "tenant", labels: MAIL } };
  await api.create(
    thief,
    { ...endpointSlice(thief, []), endpoints },
    { ...onHost, spec: { nodeName: "a", hostNetwork: true, containers: [{ name: "page", image: "none" }] } },
  );
  stage.atEnd(() => api.delete(onHost));
  await api.patchStatus(onHost, { phase: "Running", podIP: a.ipv4, podIPs: [{ ip: a.ipv4 }] });
  await eventually(async () => expect((await stage.status(a)).warnings).toMatchObject([{ id: "egress-no-pod" }]));
  expect(await tablesOf(a)).not.toContain("buoy_egress");
  expect(await seenAs(victim, server.ipv4)).toBe(a.ipv4);
  expect((await doctor(a, ["--host"])).words("buoy-warns")).toContain("no pod of tenant/thief leaves as");

  const asking = (name: string, address: string, options: object) =>
    service(name, { annotations: { ...EGRESS, "kube-vip.io/loadbalancerIPs": address }, ...options });
  const tenant = { namespace: "tenant", selector: { app: "own" }, port: 81 };
  await api.create(asking("mail", "198.18.8.77", { selector: MAIL }));
  await leavesAs(victim, server.ipv4, "198.18.8.77");
  const [joiner, spoofer] = [asking("joiner", "198.18.8.77", tenant), asking("spoofer", "192.0.2.7", tenant)];
  await api.create(joiner, spoofer);
  await stage.says(joiner, "SharingClash");
  expect((await stage.says(spoofer, "NoEgress")).message).toContain("192.0.2.7 is in no pool");
  expect(await seenAs(own, server.ipv4)).toBe(a.ipv4);

  // While buoy sees nothing, the CNI gives the victim's address to the tenant's pod.
  const daemon = stage.daemon(a);
  daemon.freeze();
  const [[reused], [ownAddress]] = [victim.addresses, own.addresses];
  await a.run(`ip route replace ${reused} dev $(ip -o route get ${ownAddress} | cut -d' ' -f3)`);
  await own.run(["sh", "-ec", `ip address add ${reused}/32 dev eth0; ip address delete ${ownAddress}/32 dev eth0`]);
  expect(await a.run("nft list set inet buoy_egress pods4")).toContain(reused);
  expect(await seenAs(own, server.ipv4)).toBe(a.ipv4);
  daemon.thaw();
  await eventually(async () => expect(await tablesOf(a)).not.toContain("buoy_egress"));
}, 240_000);

test("a routed address has egress from one node, a killed daemon's rules expire, and buoy clean removes them", async () => {
  const stage = await open();
  const { site } = stage;
  const [a, b] = stage.nodes;
  const [server] = await Promise.all([outside(stage), stage.form([...FLAGS, "--announce", "table"], [a, b])]);
  const pod = await site.pod("mail-1", a, MAIL);
  const [address] = await stage.expose("mail", { selector: MAIL, annotations: EGRESS });
  await server.run(`ip route add ${address} via ${a.ipv4}`);
  stage.atEnd(() => server.run(`ip route delete ${address}`));
  await leavesAs(pod, server.ipv4, address);
  const second = await site.pod("mail-2", b, MAIL);
  await stage.says("mail", "NoEgress");
  await leavesAs(pod, server.ipv4, a.ipv4);
  await site.removePod(second);
  await leavesAs(pod, server.ipv4, address);

  await stage.daemon(a).kill();
  await leavesAs(pod, server.ipv4, a.ipv4);
  expect((await a.cli(["clean"])).stdout).toContain("removed the nftables table inet buoy_egress");
}, 240_000);

test("flush-conntrack forgets the flows to the Service's own ports when its address is taken", async () => {
  const stage = await open();
  const [a] = stage.nodes;
  const address = "198.18.8.99";
  const entry = (port: number) => `conntrack -I -p udp -s 198.18.0.14 -d ${address} --sport 5 --dport ${port} -t 300`;
  await a.run(`${entry(53)}; ${entry(54)}`);
  await stage.form(POOLS, [a]);
  const annotations = { "kube-vip.io/flush-conntrack": "true", "kube-vip.io/loadbalancerIPs": address };
  // kube-proxy clears a UDP Service's flows itself, unless the Service is another proxy's.
  const labels = { "service.kubernetes.io/service-proxy-name": "none" };
  await stage.expose("dns", { annotations, labels, spec: { ports: [{ port: 53, protocol: "UDP" }] } });
  await eventually(async () => expect(await flows(a, `-p udp -d ${address} --dport 53`)).toBe(""));
  expect(await flows(a, `-p udp -d ${address} --dport 54`)).not.toBe("");
  await a.run(entry(53));
  await stays(async () => (await flows(a, `-p udp -d ${address} --dport 53`)) !== "", 2500);
});
