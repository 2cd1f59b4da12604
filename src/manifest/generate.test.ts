import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UsageError } from "../base/errors.ts";
import { SETTINGS } from "../config/schema.ts";
import { start } from "../config/testing.ts";
import { diagnoseFiles, findingsIn } from "../doctor/testing.ts";
import { generate, type Kind } from "./generate.ts";
import { type Asked, objectsIn, orderOf } from "./testing.ts";

const vip = "192.0.2.10";
const KUBE_VIP = { address: vip, interface: "eth0", controlplane: "true", arp: "true", leaderElection: "true" };
const ETCD = { "etcd-endpoints": "192.0.2.1", "etcd-cert-file": "/pki/crt", "etcd-key-file": "/pki/key" };

const textOf = (kind: Kind, asked: Asked) => generate(kind, orderOf(asked)).text;
const specOf = (kind: "pod" | "daemonset", asked: Asked) => {
  const [{ spec }] = objectsIn(textOf(kind, asked));
  return spec.template?.spec ?? spec;
};
const refusal = (kind: Kind, asked: Asked) => {
  try {
    return `accepted: ${textOf(kind, asked).length} bytes`;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return `${error.message} ${error.fix}`;
  }
};

/** What the daemon makes of a container, after the kubelet's expansion. */
function startOf({ args: [mode, ...args], env = [] }) {
  const expand = (text) => text.replace(/\$\$|\$\(\w+\)/g, (each) => (each === "$$" ? "$" : "EXPANDED"));
  const flags = args.map(expand).map((each) => /^--([^=]+)(?:=(.*))?$/s.exec(each));
  return start(mode, {
    flags: Object.fromEntries(flags.map(([, name, value = "true"]) => [name, value])),
    env: Object.fromEntries(env.map(({ name, value = "cp1" }) => [name, expand(value)])),
  });
}

describe("doctor finds the VIP, and nothing else,", () => {
  const pool = "192.0.2.64/27";
  test.each<[string, Kind[], Asked]>([
    ["in a static pod", ["pod"], { flags: { vip } }],
    ["in one with Services", ["pod"], { flags: { vip, pool, "ignore-exclude-label": "true" } }],
    ["in a DaemonSet", ["daemonset", "rbac"], { flags: { vip } }],
    ["in one with Services", ["daemonset", "rbac"], { flags: { vip, pool } }],
    ["in a unit", ["systemd"], { flags: { vip, kubeconfig: "/etc/kubernetes/admin.conf" } }],
    ["in a pod that balances", ["pod"], { flags: { vip, balance: "true" } }],
    ["in one with no credentials", ["pod"], { flags: { vip, "balance-port": "6443,9345", servers: "192.0.2.1" } }],
    [
      "in a DaemonSet that balances",
      ["daemonset", "rbac"],
      { flags: { vip, balance: "true", "balance-local": "7445" } },
    ],
    ["in a pod that elects in etcd", ["pod"], { flags: { vip, port: "6443", ...ETCD } }],
    ["in a unit that does", ["systemd"], { flags: { vip, ...ETCD } }],
    [
      "in a DaemonSet with a gateway",
      ["daemonset", "rbac"],
      { flags: { address: vip, controlplane: "true", wireguard: "true" }, options: { inCluster: "true" } },
    ],
    ["in kube-vip's pod", ["pod"], { flags: KUBE_VIP }],
    [
      "in its DaemonSet",
      ["daemonset", "rbac"],
      { flags: { ...KUBE_VIP, services: "true" }, options: { inCluster: "true" } },
    ],
  ])("%s", async (_, kinds, asked) => {
    const files = Object.fromEntries(
      kinds.map((kind) => [kind === "systemd" ? "buoy.service" : `${kind}.yaml`, textOf(kind, asked)]),
    );
    expect(await diagnoseFiles(files)).toMatchObject({ vips: [vip], findings: [], notChecked: [] });
  });

  test.each(["egress", "node-labels"])("and would notice that %s lacks its right", async (flag) => {
    const [plain, asked] = [{ flags: { vip, pool } }, { flags: { vip, pool, [flag]: "true" } }];
    const lacks = (rights: Asked) =>
      findingsIn({ "a.yaml": textOf("daemonset", asked), "b.yaml": textOf("rbac", rights) }, "rbac-lacks-verb");
    expect([(await lacks(plain)).length, (await lacks(asked)).length]).toEqual([1, 0]);
  });

  test("and would notice a right that is missing", async () => {
    const files = {
      "daemonset.yaml": textOf("daemonset", { flags: { vip, pool } }),
      "rbac.yaml": textOf("rbac", { flags: { vip } }),
    };
    expect(await findingsIn(files, "rbac-lacks-verb")).not.toEqual([]);
  });
});

test("a pod starts the daemon with the settings that were asked for, whatever their text", () => {
  const awkward = fc.constantFrom("on", "0o7", "1:30", "$(HOME)", "$$", "a#b", "'", '"', "{{x}}", "~", "é", "%i", "-");
  const name = fc.array(awkward, { minLength: 1, maxLength: 4 }).map((parts) => parts.join(""));
  const flags = fc.record(
    {
      vip: fc.constantFrom(vip, "2001:db8::10", `${vip},2001:db8::10`),
      interface: name,
      "cluster-name": name,
      "key-file": name.map((each) => `/etc/keys/${each}`),
      strict: fc.constantFrom("true", "False"),
      "dead-after": fc.constantFrom("1s", "300"),
      pool: fc.constantFrom("192.0.2.64/27", "a=192.0.2.64/28,b=192.0.2.80-192.0.2.90"),
      listen: fc.constantFrom("off", ":9000", "[::1]:9000"),
    },
    { requiredKeys: ["vip"] },
  );
  fc.assert(
    fc.property(flags, (given) => {
      const wanted = start("run", { flags: { ...given, kubeconfig: "/etc/kubernetes/admin.conf" } }).settings;
      expect(wanted).toBeDefined();
      expect(startOf(specOf("pod", { flags: given }).containers[0]).settings).toEqual(wanted);
    }),
    { seed: 7, numRuns: 40 },
  );
});

test("every setting of the schema that has a default reaches the daemon", () => {
  const given = SETTINGS.flatMap(([name, setting]) =>
    typeof setting.default === "string" && name !== "dry-run" ? [[name, setting.default]] : [],
  );
  const { args } = specOf("pod", { flags: { vip, ...Object.fromEntries(given) } }).containers[0];
  expect(given.length).toBeGreaterThan(10);
  expect(args).toEqual(
    expect.arrayContaining(given.map(([name, value]) => `--${name}=${value}`.replace(/=true$/, ""))),
  );
});

test("the static pod has two capabilities, a read-only root, and no token or super-admin.conf", () => {
  const { text, notes } = generate("pod", orderOf({ flags: { vip } }));
  expect(objectsIn(text)[0].spec).toMatchObject({
    hostNetwork: true,
    priorityClassName: "system-node-critical",
    automountServiceAccountToken: false,
    containers: [
      {
        image: "localhost/buoy:1.2.3",
        args: ["run", `--vip=${vip}`, "--kubeconfig=/etc/kubernetes/admin.conf"],
        securityContext: {
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"], add: ["NET_ADMIN", "NET_RAW"] },
        },
        volumeMounts: [{ mountPath: "/etc/kubernetes", readOnly: true }],
      },
    ],
  });
  expect(notes).toEqual([expect.stringContaining("--image")]);
});

test.each([
  ["example.com:5000/buoy", "example.com:5000/buoy:1.2.3"],
  ["example.com/buoy:edge", "example.com/buoy:edge"],
  [`buoy@sha256:${"a".repeat(64)}`, `buoy@sha256:${"a".repeat(64)}`],
])("--image %s", (image, full) => {
  const { text, notes } = generate("pod", orderOf({ flags: { vip }, options: { image } }));
  expect([objectsIn(text)[0].spec.containers[0].image, notes]).toEqual([full, []]);
});

test.each<[Asked, string[]]>([
  [{ flags: { vip, election: "link" } }, []],
  [{ flags: { vip, kubeconfig: "/etc/buoy.conf" } }, ["/etc/buoy.conf"]],
  [{ flags: { vip, kubeconfig: "/etc/buoy/conf", "key-file": "/etc/buoy/key" } }, ["/etc/buoy"]],
  [{ flags: { vip, "check-url": "https://127.0.0.1/", "check-ca-file": "/etc/ca" } }, ["/etc/kubernetes", "/etc/ca"]],
  [{ flags: { vip, servers: "192.0.2.1", port: "6443" } }, ["/var/run/wireguard"]],
  [{ flags: { vip, servers: "192.0.2.1", services: "true" } }, ["/etc/kubernetes", "/var/run/wireguard"]],
  [
    { flags: { vip, "bgp-as": "1", "bgp-peer": "192.0.2.1 as=2 password-file=/etc/tor" } },
    ["/etc/kubernetes", "/etc/tor"],
  ],
  [{ flags: { vip, servers: "192.0.2.1", balance: "true" } }, ["/var/run/wireguard"]],
  [{ flags: { servers: "192.0.2.1", "balance-local": "7445" } }, []],
  [{ flags: { vip, ...ETCD } }, ["/pki/crt", "/pki/key"]],
  [{ flags: { ...KUBE_VIP, k8sConfigPath: "/etc/rancher/rke2/rke2.yaml" } }, ["/etc/rancher/rke2"]],
])("a pod mounts what it reads and no more: %j", (asked, paths) => {
  const { volumes = [], containers } = specOf("pod", asked);
  expect(volumes.map(({ hostPath }) => hostPath.path)).toEqual(paths);
  expect(startOf(containers[0]).errors).toEqual([]);
});

test("a DaemonSet for the VIP keeps to the control plane; one for Services runs anywhere, on a port of its own", () => {
  expect(JSON.stringify(specOf("daemonset", { flags: { vip } }).affinity)).toContain("control-plane");
  const { affinity, containers } = specOf("daemonset", { flags: { services: "true" } });
  expect(affinity).toBeUndefined();
  expect(startOf(containers[0]).settings?.listen).toEqual([{ host: "127.0.0.1", port: 2113 }]);
  expect(containers[0].livenessProbe.httpGet).toEqual({ host: "127.0.0.1", port: 2113, path: "/healthz" });
});

test("an allocator has no capability, unless it balances", () => {
  const flags = { services: "true", "service-role": "allocate" };
  const added = (more: object) =>
    specOf("daemonset", { flags: { ...flags, ...more } }).containers[0].securityContext.capabilities.add;
  expect([added({}), added({ "balance-local": "7445" })]).toEqual([undefined, ["NET_ADMIN", "NET_RAW"]]);
});

test("a DaemonSet on loopback is no way for the kubelet to the API, and a note says so", () => {
  const asked = { flags: { "balance-local": "7445" }, options: { image: "buoy" } };
  const notes = (["daemonset", "pod"] as const).map((kind) => generate(kind, orderOf(asked)).notes);
  expect(notes).toEqual([[expect.stringContaining("make a static pod")], []]);
});

test("a unit may write sysctls only for a virtual MAC", () => {
  const unit = (more: object) => textOf("systemd", { flags: { vip, "vrrp-id": "51", ...more } });
  expect(unit({})).not.toContain("ReadWritePaths");
  expect(unit({ "vrrp-virtual-mac": "true" })).toContain("\nReadWritePaths=-/proc/sys/net/ipv6/conf\n");
});

test("with no listener there is no probe", () => {
  for (const flags of [
    { vip, listen: "off" },
    { ...KUBE_VIP, prometheusHTTPServer: "" },
  ]) {
    const [container] = specOf("pod", { flags }).containers;
    expect([container.livenessProbe, startOf(container).settings?.listen]).toEqual([undefined, []]);
  }
});

test("--secret stands in for files on the nodes", () => {
  const { volumes } = specOf("daemonset", { flags: { vip, "key-file": "/etc/buoy/key" }, options: { secret: "keys" } });
  expect(volumes).toEqual([{ name: "secret", secret: { secretName: "keys", defaultMode: 0o400 } }]);
});

test("a pod gets the settings of --config, and a unit gets its path", () => {
  const asked = { flags: { config: "/etc/buoy.yaml" }, files: { "/etc/buoy.yaml": `vip: [${vip}]\nport: 443\n` } };
  expect(startOf(specOf("daemonset", asked).containers[0]).settings).toMatchObject({ vips: [vip], port: 443 });
  for (const files of [asked.files, {}])
    expect(textOf("systemd", { ...asked, files })).toContain(
      "\nExecStart=/usr/local/bin/buoy run --config=/etc/buoy.yaml\n",
    );
});

test("kube-vip's spelling gives kube-vip's names and variables, and its variables count", () => {
  const asked = { flags: KUBE_VIP, options: { inCluster: "true", namespace: "vip" }, env: { vip_leasename: "mine" } };
  const [{ metadata, spec }] = objectsIn(textOf("daemonset", asked));
  expect([metadata.name, spec.template.spec.serviceAccountName]).toEqual(["kube-vip-ds", "kube-vip"]);
  const [container] = spec.template.spec.containers;
  expect(container.args).toEqual(["manager"]);
  expect(startOf(container).settings).toMatchObject({
    vips: [vip],
    interface: "eth0",
    election: { leaseName: "mine", fallbackNamespace: "vip" },
  });
  expect(objectsIn(textOf("rbac", { isKubeVip: true }))[0].metadata.name).toBe("kube-vip");
});

test("the environment of the machine that prints it stays out of buoy's own spelling", () => {
  const env = { BUOY_INTERFACE: "wlan0", vip_interface: "wlan0", address: "192.0.2.99" };
  expect(textOf("pod", { flags: { vip }, env })).toBe(textOf("pod", { flags: { vip } }));
});

test.each<Asked>([
  { flags: { ...KUBE_VIP, peerPass: "hunter2" } },
  { flags: { ...KUBE_VIP, bgp: "true", peerAddress: "192.0.2.1", peerAS: "64512", peerPass: "hunter2" } },
  { flags: { ...KUBE_VIP, bgp: "true", bgppeers: "192.0.2.1:64512:hunter2:false" } },
  { flags: KUBE_VIP, env: { bgp_peers: "nonsense:hunter2" } },
  { flags: { vip, "bgp-as": "1", "bgp-peer": "192.0.2.1 as=2 password=hunter2" } },
  {
    flags: { ...KUBE_VIP, bgp: "true", "config-file": "/c" },
    files: { "/c": "bgpConfig: {peers: [{address: 192.0.2.1, as: 2, password: hunter2}]}" },
  },
  { flags: { ...KUBE_VIP, metalKey: "hunter2" } },
  { flags: { vip, "check-url": "http://127.0.0.1/?token=hunter2" } },
  { flags: { vip, "check-url": "http://admin:hunter2@127.0.0.1/" } },
])("a secret is neither written nor shown: %j", (asked) => {
  for (const kind of ["pod", "daemonset", "systemd", "rbac"] as const) {
    const outcome = refusal(kind, asked);
    expect(outcome.startsWith("accepted") ? JSON.stringify(generate(kind, orderOf(asked))) : outcome).not.toContain(
      "hunter2",
    );
  }
});

test.each<[Kind, Asked, RegExp]>([
  ["pod", {}, /no address is given Add --vip ADDRESS\./],
  ["pod", { flags: { vip: "192.0.2.300" } }, /^flag --vip/],
  ["pod", { flags: { vip, "key-file": "buoy.key" } }, /"buoy.key" is not a plain, full path/],
  ["pod", { flags: { vip, "dry-run": "true" } }, /--dry-run: the daemon would exit/],
  ["pod", { flags: { vip }, options: { image: "a b" } }, /--image: "a b" is not/],
  ["pod", { flags: { vip }, options: { namespace: "Kube" } }, /--namespace/],
  ["daemonset", { flags: { vip, "node-name": "a" } }, /every pod of a DaemonSet/],
  ["daemonset", { flags: { vip, "key-file": "/etc/key" }, options: { secret: "keys" } }, /not in \/etc\/buoy/],
  ["systemd", { flags: { vip }, options: { program: "buoy" } }, /--program: "buoy" is not a full path/],
])("%s refuses %j", (kind, asked, message) => expect(refusal(kind, asked)).toMatch(message));

test("a unit's words stay text", () => {
  const flags = {
    vip,
    "cluster-name": '%h$HOME"\\;',
    "key-file": "/etc/my keys",
    pool: "192.0.2.64/28\n192.0.2.96/28",
  };
  expect(/^ExecStart=.*/m.exec(textOf("systemd", { flags }))?.[0]).toBe(
    String.raw`ExecStart=/usr/local/bin/buoy run --vip=192.0.2.10 "--cluster-name=%%h$$HOME\"\\;" "--key-file=/etc/my keys" "--pool=192.0.2.64/28 192.0.2.96/28"`,
  );
});

describe("rights", () => {
  const grants = (asked: Asked) =>
    objectsIn(textOf("rbac", asked)).flatMap(({ metadata, rules = [] }) =>
      rules.map((rule) =>
        [metadata.namespace ?? "*", rule.resources, rule.resourceNames, rule.verbs].filter(Boolean).join(" "),
      ),
    );

  test("cover pods only with egress", () => {
    expect(grants({ flags: { pool: "192.0.2.64/27", egress: "true" } })).toContain("* pods list,watch");
    expect(grants({ flags: { pool: "192.0.2.64/27" } })).not.toContain("* pods list,watch");
  });

  test("cover patching nodes with labels", () => {
    expect(grants({ flags: { vip, "node-labels": "true" } })).toContain("* nodes list,watch,patch");
  });

  test("for a VIP are one Lease, and the nodes", () => {
    expect(grants({ flags: { vip, "lease-name": "vip/lock" } })).toEqual([
      "* nodes list,watch",
      "vip leases lock get,list,watch,update",
      "vip leases create",
    ]);
  });

  test("for loopback alone are the nodes", () => {
    expect(grants({ flags: { "balance-local": "7445" } })).toEqual(["* nodes list,watch"]);
  });

  test.each<Asked>([
    { flags: { wireguard: "true" } },
    { env: { vip_wireguard: "true", address: vip, cp_enable: "true" } },
  ])("cover a gateway's Secret: %j", (asked) => {
    expect(grants(asked)).toContain("kube-system secrets wireguard get");
  });

  test("cover no Secret unless it is named", () => {
    expect(textOf("rbac", {})).not.toContain("secrets");
    expect(textOf("rbac", {})).toContain("bgppeers");
    expect(grants({ options: { "peer-secret": ["a", "b"] } })).toContain("metallb-system secrets a,b list,watch");
  });

  test.each(["role", "rolebinding"])("under --%s are bound in the namespace only", (flag) => {
    const kinds = objectsIn(textOf("rbac", { options: { [flag]: "true" } })).map(({ kind }) => kind);
    expect(kinds).not.toContain("ClusterRoleBinding");
    expect(kinds.includes("ClusterRole")).toBe(flag === "rolebinding");
  });
});
