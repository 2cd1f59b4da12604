import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Start, start } from "../testing.ts";
import { KUBE_VIP_SETTINGS } from "./table.ts";

const BASE = { address: "192.0.2.10", cp_enable: "true", vip_arp: "true" };
const manager = ({ env, ...rest }: Start) => start("manager", { env: { ...BASE, ...env }, ...rest });
const withFile = (content: string, rest: Start = {}) =>
  start("manager", { ...rest, flags: { "config-file": "k.yaml", ...rest.flags }, files: { "k.yaml": content } });

test("a manifest as Ansible renders it", () => {
  const env = {
    vip_arp: "True",
    cp_enable: " True ",
    svc_enable: "False",
    svc_election: "True",
    bgp_routerid: "None",
    bgp_peeraddress: "null",
    vip_interface: "None",
    vip_nodename: "CP2",
    port: "8443",
    vip_cidr: "24",
    vip_subnet: "/32",
    vip_loseleadership: "30",
    vip_loglevel: "4",
    vip_leasename: "lock",
    cp_namespace: "infra",
    vip_leaseduration: "5",
    vip_renewdeadline: "3",
    vip_retryperiod: "1",
    vip_leaseannotations: '{"team":"a"}',
    vip_arpRate: "1000",
    kubernetes_addr: "https://127.0.0.1:8443",
    prometheus_server: "",
    health_check_port: "2113",
    HOSTNAME: "other",
    PATH: "/bin",
  };
  expect(manager({ env })).toMatchObject({
    errors: [],
    warnings: [],
    settings: {
      vips: ["192.0.2.10"],
      interface: undefined,
      nodeName: "cp2",
      leftoverPrefixes: [32],
      check: { kind: "api-server", port: 8443 },
      fenceSeconds: 3,
      announceEveryMs: 1000,
      log: { level: "info" },
      listen: [
        { host: undefined, port: 2112 },
        { host: undefined, port: 2113 },
      ],
      election: {
        kind: "kubernetes",
        apiServer: "https://127.0.0.1:8443",
        leaseName: "lock",
        leaseNamespace: undefined,
        fallbackNamespace: "infra",
        leaseAnnotations: { team: "a" },
        leaseSeconds: 5,
        retrySeconds: 1,
      },
    },
  });
});

describe("precedence", () => {
  test("buoy's settings, then kube-vip's variable, flag and file", () => {
    const file = "address: 192.0.2.10\nINTERFACE: file";
    const link = (given: Start) => withFile(file, given).settings?.interface;
    expect(link({})).toBe("file");
    expect(link({ flags: { interface: "flag" } })).toBe("flag");
    expect(link({ flags: { interface: "flag" }, env: { vip_interface: "variable" } })).toBe("variable");
    expect(link({ flags: { interface: "flag" }, env: { vip_interface: "variable", BUOY_INTERFACE: "own" } })).toBe(
      "own",
    );
  });

  test("address beats vip_address from any source", () => {
    const given = { flags: { address: "192.0.2.1,2001:db8::1" }, env: { vip_address: "192.0.2.2" } };
    expect(start("manager", given).settings?.vips).toEqual(["192.0.2.1", "2001:db8::1"]);
    expect(start("manager", { env: given.env }).settings?.vips).toEqual(["192.0.2.2"]);
  });

  test("a repeated --vip is not buoy's list here, and says so", () => {
    expect(start("manager", { flags: { vip: ["192.0.2.1", "2001:db8::1"] } })).toMatchObject({
      settings: { vips: ["2001:db8::1"] },
      warnings: [expect.stringMatching(/^flag --vip: it is repeated.*with a comma/)],
    });
  });

  test("the file switches on what a flag left off, but not what a variable did", () => {
    const file = "address: 192.0.2.10\nenableBGP: true";
    expect(withFile(file, { flags: { bgp: "false" } }).errors).toEqual([
      expect.stringMatching(/^k.yaml:2: enableBGP: BGP has no peer/),
    ]);
    expect(withFile(file, { env: { bgp_enable: "false" } }).errors).toEqual([]);
  });

  test("keys that kube-vip does not act on leave buoy on the same Lease", () => {
    const { settings, warnings } = withFile(
      "address: 192.0.2.10\nleaseName: other\nport: 6443\nleaseAnnotations: {a: b}\ninterfce: x",
    );
    expect(settings?.election).toMatchObject({ leaseName: "plndr-cp-lock", leaseAnnotations: { a: "b" } });
    expect(warnings).toEqual([
      expect.stringMatching(/^k.yaml:2: leaseName: .*vip_leasename/),
      expect.stringMatching(/^k.yaml:5: interfce: .*Did you mean interface\?/),
    ]);
  });
});

describe("features", () => {
  const SWITCHES = ["vip_packet"];

  test.each(SWITCHES)("%s stops the start only when it is on", (name) => {
    expect(manager({ env: { [name]: "False" } })).toEqual(manager({}));
    expect(manager({ env: { [name]: "True" } }).errors).toEqual([
      expect.stringMatching(new RegExp(`^variable ${name}: .+ is not supported by this release`)),
    ]);
  });

  test.each<[Start, RegExp]>([
    [{ env: { address: "", cp_enable: "false", svc_enable: "maybe" } }, /^variable svc_enable: /],
    [{ env: { address: "", svc_enable: "true" } }, /^variable cp_enable: it is true, but no address/],
    [{ env: { vip_arp: "false", bgp_enable: "true" } }, /^variable bgp_enable: /],
    [{ env: { vip_arp: "False" } }, /^variable vip_arp: it is false/],
    [{ env: { cp_enable: "false" } }, /^variable cp_enable: it is false/],
    [{ env: { cp_enable: "maybe" } }, /^variable cp_enable: "maybe" is neither/],
    [{ env: { address: "None" } }, /Set the variable address/],
    [{ env: { vip_leaseduration: "soon" } }, /^variable vip_leaseduration: /],
    [{ env: { vip_subnet: "255.255.255.0" } }, /^variable vip_subnet: .*not a prefix length/],
    [{ flags: { leaderElectionType: "etcd" } }, /^flag --leaderElectionType: the etcd election has no endpoint/],
  ])("%j is one error, with no symptoms after it", (given, error) => {
    expect(manager(given).errors).toEqual([expect.stringMatching(error)]);
  });

  test.each<[Start["env"], RegExp]>([
    [{ lb_enable: "true", lb_fwdmethod: "tunnel" }, /^variable lb_fwdmethod: .*NAT/],
    [{ vip_subnet: "24,64" }, /^variable vip_subnet: .*no route/],
    [{ vip_preserve_on_leadership_loss: "true" }, /always removes the VIP/],
    [{ vip_arpRate: "100" }, /^variable vip_arpRate: .*the default applies/],
    [{ prometheus_server: "0" }, /metrics are not served/],
  ])("%j starts with a warning", (env, warning) => {
    expect(manager({ env })).toMatchObject({ errors: [], warnings: [expect.stringMatching(warning)] });
  });

  test("settings without effect change nothing and are never shown, whatever they hold", () => {
    const ignored = KUBE_VIP_SETTINGS.filter(({ use }) => use.kind === "ignored");
    const plain = manager({});
    const property = fc.property(fc.subarray(ignored), fc.string({ unit: "binary" }), (settings, text) => {
      const env = Object.fromEntries(settings.flatMap(({ variable }) => (variable ? [[variable, text]] : [])));
      const flags = Object.fromEntries(settings.flatMap(({ flag }) => (flag ? [[flag, text]] : [])));
      expect(manager({ env, flags })).toEqual(plain);
    });
    fc.assert(property, { seed: 179, numRuns: 50 });
  });

  test.each(['"hunter2\\q"', "*hunter2", "!hunter2 x", "--hunter2: ["])(
    "a password written as %s is not shown",
    (text) => {
      const { errors } = withFile(`bgpConfig:\n  peers:\n    - password: ${text}\n`);
      expect(errors).toEqual([expect.stringMatching(/^k.yaml:[34]: /)]);
      expect(errors[0]).not.toContain("hunter2");
    },
  );

  test("nor is one that looks like a flag", () => {
    expect(manager({ flags: { peerPass: "--hunter2" } })).toEqual(manager({}));
  });
});

test.each([
  ["-4", "debug"],
  ["0", "info"],
  ["2", "warn"],
  ["4", "info"],
  ["5", "debug"],
  ["8", "error"],
  ["DEBUG", "debug"],
])("vip_loglevel %s is %s", (vip_loglevel, level) => {
  expect(manager({ env: { vip_loglevel } }).settings?.log.level).toBe(level);
});

test.each([
  ["32,128", [32, 128]],
  ["/24, /64", [24, 64]],
  ["auto", []],
])("vip_subnet %s is %j", (vip_subnet, prefixes) => {
  expect(manager({ env: { vip_subnet } }).settings?.leftoverPrefixes).toEqual(prefixes);
});

test("only an empty flag turns metrics off, and the health port stays", () => {
  const listen = (given: Start) => manager(given).settings?.listen;
  expect(listen({ flags: { prometheusHTTPServer: "" } })).toEqual([]);
  expect(listen({ flags: { prometheusHTTPServer: "" }, env: { prometheus_server: ":9" } })).toEqual([{ port: 9 }]);
  expect(listen({ env: { BUOY_LISTEN: "off", health_check_port: "2113" } })).toEqual([{ port: 2113 }]);
  expect(listen({ env: { health_check_port: "2112" } })).toEqual([{ port: 2112 }]);
});

test("k8s_config_file counts only if the pod has such a file", () => {
  const env = { k8s_config_file: "/etc/kubernetes/super-admin.conf" };
  expect(manager({ env, files: { [env.k8s_config_file]: "" } }).settings?.election).toMatchObject({
    kubeconfig: env.k8s_config_file,
  });
  expect(manager({ env })).toMatchObject({
    settings: { election: { kubeconfig: undefined } },
    warnings: [expect.stringContaining("does not exist")],
  });
});

test.each([
  ["hostname", "Did you mean vip_nodename?"],
  ["annotations", "Did you mean annotation?"],
  ["vip_arprate", "Did you mean vip_arpRate?"],
  ["vip_port", "Did you mean port?"],
  ["vip_leaderelectiontype", "Did you mean the flag --leaderElectionType?"],
  ["bgp_router_id", "Did you mean bgp_routerid?"],
  ["bgp_peer_as", "Did you mean bgp_peeras?"],
  ["bgp_password", "Did you mean bgp_peerpass?"],
  ["bgppeers", "Did you mean bgp_peers?"],
  ["bgp_community", "Remove it."],
  ["svc_enabled", "Did you mean svc_enable?"],
  ["lb_class", "Did you mean lb_class_name?"],
  ["VIP_INTERFACE", "Did you mean vip_interface?"],
  ["ADDRESS", "Did you mean address?"],
  ["adress", "Did you mean address?"],
])("%s draws: %s", (name, fix) => {
  expect(manager({ env: { [name]: "hunter2" } }).warnings).toEqual([
    `variable ${name}: kube-vip has no such variable, so it is ignored. ${fix}`,
  ]);
});
