import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { VIP4 } from "../lib/index.ts";
import { needProgram, printed, run } from "../lib/install/programs.ts";
import { objectsIn, podIn, sharedRig } from "../lib/install/rig.ts";
import { PROJECT } from "../lib/project.ts";

const CHART = join(PROJECT, "charts/buoy");
const MONITORED = { podMonitor: { enabled: true }, prometheusRule: { enabled: true }, dashboard: { enabled: true } };
const VIP_ALONE = { vip: "192.0.2.10", services: false };
const WITH_SECRET: [string[], object] = [["--secret", "keys"], { existingSecret: "keys" }];
const open = sharedRig(1);
let helm = "";
let promtool = "";
beforeAll(async () => {
  [helm, promtool] = await Promise.all([needProgram("helm"), needProgram("promtool")]);
}, 600_000);

const render = (values: object) =>
  run(helm, ["template", "buoy", CHART, "--namespace", "kube-system", "--values", "-"], JSON.stringify(values));

test("helm lint passes", () => {
  for (const values of [{}, MONITORED])
    expect(run(helm, ["lint", "--strict", CHART, "--values", "-"], JSON.stringify(values))).toContain(
      "0 chart(s) failed",
    );
});

test.each<[object, RegExp]>([
  [{ settings: { pol: "192.0.2.64/27" } }, /pol/],
  [{ settings: { "service-mode": "both" } }, /service-mode/],
  [{ settings: { preference: 256 } }, /preference/],
  [{ settings: { services: false } }, /nothing to serve/],
  [{ settings: { "key-file": "/etc/buoy/key" } }, /existingSecret/],
  [{ settings: { "check-url": "http://127.0.0.1/?token=x" } }, /holds a secret/],
  [{ settings: { "bgp-peer": ["192.0.2.1 as=2 password-file=/etc/tor"] }, existingSecret: "keys" }, /bgp-peer names a/],
  [{ settings: { vip: "192.0.2.10", "vrrp-id": 51 } }, /ask for vrrp. Set settings.services to false/],
  [{ settings: { vip: "192.0.2.10", "etcd-endpoints": "192.0.2.1" } }, /ask for etcd/],
  [{ settings: { "keepalived-conf": "/etc/keepalived/keepalived.conf" } }, /keepalived-conf/],
  [{ settings: { "vrrp-source": "192.0.2.1" } }, /vrrp-source/],
  [{ podMonitors: {} }, /podMonitors/],
])("the values %j are refused", (values, message) => expect(() => render(values)).toThrow(message));

test.each<[Record<string, unknown>, string[]?, object?]>([
  [{ pool: ["192.0.2.64/28", "b=192.0.2.96/28"], "cluster-name": "$(HOME)'\"{{x}}" }],
  [{ pool: ["192.0.2.64/28"], egress: true, "node-labels": true }],
  [{ vip: "192.0.2.10", services: false, "lease-name": "vip/lock" }],
  [{ vip: "192.0.2.10", services: false, election: "link", port: 443 }],
  [{ vip: "192.0.2.10", services: false, servers: ["192.0.2.1"], port: 6443 }],
  [{ vip: "192.0.2.10", "service-namespace": "shop", "pool-config-map": "a/b", "services-lease-name": "c/d" }],
  [{ "service-role": "allocate", "lease-namespace": "e" }],
  [{ "bgp-as": 4_200_000_000, "bgp-peer": ["192.0.2.1 as=64512", "192.0.2.2 as=64512"] }],
  [{ "key-file": "/etc/buoy/key" }, ...WITH_SECRET],
  [{ "bgp-as": 1, "bgp-peer": "192.0.2.1 as=2 password-file=/etc/buoy/tor" }, ...WITH_SECRET],
  [{ ...VIP_ALONE, "vrrp-id": 51, "vrrp-password-file": "/etc/buoy/pass", "vrrp-virtual-mac": true }, ...WITH_SECRET],
  [{ ...VIP_ALONE, "etcd-endpoints": ["192.0.2.1"], "etcd-ca-file": "/etc/buoy/ca", port: 6443 }, ...WITH_SECRET],
  [{ ...VIP_ALONE, balance: true }],
  [{ ...VIP_ALONE, "balance-port": [6443, 9345], servers: ["192.0.2.1"], port: 6443 }],
  [{ ...VIP_ALONE, balance: true, servers: ["192.0.2.1"], election: "kubernetes" }],
  [{ ...VIP_ALONE, balance: true, servers: ["192.0.2.1"], election: "vrrp", "vrrp-id": 51 }],
  [{ ...VIP_ALONE, servers: ["192.0.2.1"], port: 6443, pool: "192.0.2.64/28" }],
  [{ vip: "192.0.2.10", servers: ["192.0.2.1"], pool: "192.0.2.64/28" }],
  [{ services: false, "balance-local": 7445 }],
  [{ services: false, "balance-local": 7445, servers: ["192.0.2.1"] }],
  [{ "service-role": "allocate", "balance-local": 7445 }],
  [{ vip: "api.example.com", ddns: true, upnp: true, "mirror-interface": "tap0", "service-vlan": "eth0.7" }],
])("with %j the chart gives the pod and the rights that buoy manifest does", (given, options = [], values = {}) => {
  const settings = { services: true, ...given };
  const flags = [...Object.entries(settings).map(([name, value]) => `--${name}=${value}`), "--listen=127.0.0.1:2113"];
  const chart = render({ settings, ...values });
  const comparable = (text: string) => {
    const { containers, ...spec } = podIn(text);
    const args = containers[0].args.map((each) => each.replace(/=true$/, "")).sort();
    return { ...spec, ...containers[0], args, resources: undefined };
  };
  expect(comparable(chart)).toEqual(comparable(printed(["manifest", "daemonset", ...flags, ...options])));
  const rights = (text: string) =>
    objectsIn(text)
      .filter(({ kind }) => kind.includes("Role"))
      .map(({ metadata: { name, namespace }, ...rest }) => [`${rest.kind} ${namespace}/${name}`, rest]);
  expect(Object.fromEntries(rights(chart))).toEqual(
    Object.fromEntries(rights(printed(["manifest", "rbac", ...flags]))),
  );
});

test("only the Secrets that are named may be read", () => {
  expect(render(MONITORED)).not.toContain("secrets");
  const role = objectsIn(render({ rbac: { peerSecrets: ["a"] } })).find(
    ({ metadata }) => metadata.namespace === "metallb-system",
  );
  expect(role?.rules).toEqual([
    { apiGroups: [""], resources: ["secrets"], resourceNames: ["a"], verbs: ["list", "watch"] },
  ]);
});

test("promtool accepts the rendered alerts and the dashboard's queries, and the alerts fire when they should", () => {
  const objects = objectsIn(render(MONITORED));
  const check = (rules: unknown) =>
    run("sh", ["-c", 'cat | "$0" check rules /dev/stdin', promtool], stringify(rules)).match(/SUCCESS: (\d+)/)?.[1];
  expect(Number(check(objects.find(({ kind }) => kind === "PrometheusRule")?.spec))).toBeGreaterThan(10);
  expect(run(promtool, ["test", "rules", "test/chart/alerts.yaml"])).toContain("SUCCESS");

  const dashboard = readFileSync(join(CHART, "files/dashboard.json"), "utf8");
  expect(objects.find(({ kind }) => kind === "ConfigMap")?.data).toEqual({ "buoy.json": dashboard });
  const rules = JSON.parse(dashboard)
    .panels.flatMap(({ targets }) => targets)
    .map(({ expr }, n) => ({
      record: `query_${n}`,
      expr: expr.replaceAll("$__rate_interval", "5m").replaceAll("$job", "buoy"),
    }));
  expect(check({ groups: [{ name: "dashboard", rules }] })).toBe(`${rules.length}`);
});

test("helm installs it, buoy serves with what it made, and helm uninstall leaves none of it", async () => {
  const rig = await open();
  const [a] = rig.nodes;
  const values = {
    settings: { vip: VIP4, pool: ["198.18.0.220/30"] },
    metrics: { expose: true },
    dashboard: { enabled: true },
  };
  await rig.apply(render(values), "--dry-run=server");
  const common = ["--kubeconfig", await rig.cluster.writeConf(a), "--namespace", "kube-system"];
  const inLab = (args: string[], input?: string) =>
    rig.client.run(["env", "HOME=/run/helm", helm, ...args, ...common], { input });
  await inLab(["install", "buoy", CHART, "--values", "-"], JSON.stringify(values));

  const daemonSet = await rig.api.json("GET", "/apis/apps/v1/namespaces/kube-system/daemonsets/buoy");
  const spec = podIn(JSON.stringify(daemonSet));
  const daemon = await rig.start(a, spec);
  await rig.serves(a);
  expect(await rig.announces()).toBe("198.18.0.220");
  await rig.probesPass(a, spec);
  expect(await rig.refused()).toEqual([]);
  const metrics = await rig.client.run(["curl", "--silent", "--fail", `http://${a.ipv4}:2113/metrics`]);
  expect(metrics).toContain(`buoy_address_way{address="${VIP4}",way="link"} 1`);
  run(promtool, ["check", "metrics"], `${metrics.trim()}\n`);

  await daemon.stop();
  await inLab(["uninstall", "buoy"]);
  const kinds = "daemonsets,serviceaccounts,configmaps,roles,rolebindings,clusterroles,clusterrolebindings";
  const left = await rig.cluster.kubectl(
    rig.client,
    ["get", kinds, "-A", "-o", "name", "-l", "app.kubernetes.io/name=buoy"],
    { via: a },
  );
  expect(left).toMatchObject({ status: 0, stdout: "" });
});
