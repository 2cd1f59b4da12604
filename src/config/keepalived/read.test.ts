import fc from "fast-check";
import { expect, test } from "vitest";
import { instancesOf } from "../../plan/vrrp/config.ts";
import { accept, describeFinding, Report, refuse } from "../report.ts";
import { KEYWORDS, TOP } from "./keywords.ts";
import { readKeepalived } from "./read.ts";
import { kubeadmGuide, openShift, rke2Role } from "./samples.testing.ts";
import { splitCommand } from "./scripts.ts";
import { matchesGlob } from "./sources.ts";

const SEEDED = { seed: 112, numRuns: 150 };
const MEMBER = { vip: "192.0.2.100", members: ["192.0.2.1", "192.0.2.2", "192.0.2.3"], index: 0 };

function read(main: string, others: Record<string, string> = {}) {
  const all = new Map(Object.entries({ "/k/main.conf": main, ...others }));
  const files = {
    read: (path: string) => (all.has(path) ? accept(Buffer.from(all.get(path) ?? "")) : refuse("no such file", "")),
    list: (folder: string) =>
      [...all.keys()].filter((path) => path.startsWith(`${folder}/`)).map((path) => path.slice(folder.length + 1)),
    isFile: (path: string) => all.has(path),
  };
  const report = new Report();
  const config = readKeepalived({ path: "/k/main.conf", id: "cp1", env: { LINK: "bond0" }, files }, report);
  const lines = (wanted: string) => report.findings.filter(({ severity }) => severity === wanted).map(describeFinding);
  return { config, instances: instancesOf(config?.groups ?? []), errors: lines("error"), warnings: lines("warning") };
}

/** `lines` start at line 5. */
const instance = (lines = "", id = 51): string =>
  `vrrp_instance I${id} {\ninterface eth0\nvirtual_router_id ${id}\nvirtual_ipaddress { 192.0.2.${id} }\n${lines}\n}\n`;

test("the files of guides and installers", () => {
  expect(read(kubeadmGuide(MEMBER))).toMatchObject({
    instances: [
      { version: 2, id: 51, priority: 101, password: "3432000000000000", trackers: [{ weight: -2 }], fenceSeconds: 2 },
    ],
    config: { scripts: [{ intervalMs: 3000, timeoutMs: 3000, rise: 2, fall: 10 }] },
    warnings: [expect.stringContaining("main.conf:3: router_id: it has no effect")],
  });
  expect(read(rke2Role({ ...MEMBER, index: 1 }))).toMatchObject({
    instances: [
      {
        priority: 149,
        source: "192.0.2.2",
        peers: [{ ip: "192.0.2.1" }, { ip: "192.0.2.3" }],
        trackers: [{ weight: -5 }, { weight: -5 }],
      },
    ],
    warnings: [],
  });
  expect(read(openShift(MEMBER))).toMatchObject({
    instances: [
      {
        password: Buffer.from("cluster_").toString("hex"),
        addresses: [{ prefix: 24 }],
        cadence: { refreshMs: 60_000 },
      },
    ],
    config: {
      hasScriptSecurity: true,
      scriptAccount: { user: "root" },
      scripts: [{ command: { words: { length: 3 } } }],
    },
  });
});

test("a byte-order mark and CRLF change nothing", () => {
  expect(read(`\ufeff${rke2Role(MEMBER).replaceAll("\n", " \r\n")}`)).toEqual(read(rke2Role(MEMBER)));
});

test.each<[string, object, string?]>([
  ["state MASTER", { priority: 255 }],
  ["state MASTER\npriority 9\nnopreempt", { preempt: true }, ":7: nopreempt: it has no effect"],
  ["nopreempt\npreempt_delay 3", { preempt: false, preemptDelayMs: 0 }, ":6: preempt_delay"],
  ["preempt_delay 2.5", { preemptDelayMs: 2500 }],
  ["advert_int 0.4", { intervalMs: 1000 }, "rounded to 1 s"],
  ["version 3\nadvert_int .014", { intervalMs: 10 }, "rounded to 0.01 s"],
  ["version 3\nauthentication {\nauth_type PASS\nauth_pass x }", { password: "" }, "version 3 has no password"],
  ["strict_mode\nauthentication {\nauth_type PASS\nauth_pass x }", { password: "" }, "strict mode allows no"],
  ["use_vmac", { virtualLink: { name: "vrrp.51" } }],
  ["v3_checksum_as_v2\ngarp_master_repeat 2", { checksum: "plain", cadence: { repeat: 2, lowerRepeat: 2 } }],
  ["unicast_peer { 192.0.2.2 min_ttl 254 }", { checksPeers: true, peers: [{ minTtl: 254 }] }],
  ["track_interface { eth1 weight -7 reverse }", { trackers: [{ kind: "link", weight: -7, reverse: true }] }],
  ["virtual_ipaddress_excluded { 2001:db8::1/64 dev eth1 }", { excluded: [{ prefix: 64, link: "eth1" }] }],
  ["@cp1 priority 7\n@^cp1 priority 8", { priority: 7 }],
  [`interface \${_ENV LINK}`, { link: "bond0" }, ":2: interface: it is given again"],
  ["priorty 7", { priority: 100 }, "Did you mean priority?"],
])("%j", (lines, expected, warning) => {
  const { instances, errors, warnings } = read(instance(lines));
  expect({ errors, instances }).toMatchObject({ errors: [], instances: [expected] });
  expect(warnings.join("\n")).toEqual(warning ? expect.stringContaining(warning) : "");
});

test.each([
  [instance("priority 256"), ':5: priority: "256" is out of range'],
  [instance("priority"), ":5: priority: it has no value"],
  [instance("state backup"), ":5: state"],
  [instance("virtual_routes { default via 192.0.2.1 }"), ":5: virtual_routes: this keyword is not supported"],
  [instance("authentication { auth_type AH }"), ":5: auth_type: AH is not supported"],
  [instance("virtual_ipaddress { 2001:db8::1 }"), "it is IPv4, but 2001:db8::1 is not"],
  [instance("virtual_ipaddress { 192.0.2.9 192.0.2.10 }"), 'the option "192.0.2.10" is not supported'],
  [instance("unicast_src_ip 192.0.2.51"), "both a virtual address and a member's own"],
  [instance("track_script { none }"), ":5: none: no vrrp_script has this name"],
  [instance("use_vmac ../x"), "not a link's name"],
  [instance(`notify "a 'b"`), ":5: notify: a quote in the command is never closed"],
  [
    instance() + instance().replace("I51", "other").replace(".51", ".52"),
    ':7: vrrp_instance: IPv4 VRID 51 on eth0 is also in "I51"',
  ],
  [
    `${instance()}virtual_server 192.0.2.51 6443 {\n}`,
    ":7: virtual_server: this keyword is not supported by this release. Remove it, and spread",
  ],
  [`${instance()}vrrp_sync_group G { group { I9 } }`, '"I9" is no instance'],
  [instance().slice(0, -2), ":1: this block, or one inside it, is never closed"],
  ["vrrp_instance I {\nvirtual_router_id 1\n}", "it has no interface"],
  ["# nothing", "it has no vrrp_instance"],
  ["include main.conf", ':1: include: "/k/main.conf" includes itself'],
  [`includem none.conf\n${instance()}`, 'no file matches "none.conf"'],
  [`include ${"{a,b}".repeat(30)}`, "64 names in braces"],
  ["#".repeat(2 ** 20 + 1), "1 MiB"],
])("refusal %#", (text, error) => {
  expect(read(text)).toMatchObject({ config: undefined, errors: [expect.stringContaining(error)] });
});

test("no keyword of keepalived's passes in silence", () => {
  const around: Record<string, (line: string) => string> = {
    [TOP]: (line) => `${instance()}${line}`,
    global_defs: (line) => `global_defs {\n${line}\n}\n${instance()}`,
    vrrp_instance: (line) => instance(line),
    vrrp_script: (line) => `vrrp_script s {\nscript a\n${line}\n}\n${instance("track_script { s }")}`,
    vrrp_sync_group: (line) => `vrrp_sync_group G {\ngroup { I51 }\n${line}\n}\n${instance()}`,
    authentication: (line) => instance(`authentication {\n${line}\n}`),
  };
  for (const [block, keywords] of KEYWORDS) {
    for (const keyword of [...keywords, "never_heard_of"]) {
      const { errors, warnings } = read(around[block]?.(`${keyword} ? ? ? ?`) ?? "");
      // Each of these is read, and takes no value.
      if (!/^((no)?preempt)$/.test(keyword)) expect([...errors, ...warnings], `${block} ${keyword}`).not.toEqual([]);
    }
  }
});

test("includes share variables and blocks, and a fault is at its own file's line", () => {
  const main = `$PRIORITY=7\ninclude conf.d/*.conf\n${instance("include {weight,none}.part")}`;
  const others = {
    "/k/conf.d/b.conf": instance("priority $PRIORITY", 2),
    "/k/conf.d/a.conf": instance(`notify \${_PWD}/n`, 1),
    "/k/conf.d/.c.conf": "}",
  };
  const { instances, config } = read(main, { ...others, "/k/weight.part": "priority 9" });
  expect(instances.map(({ id, priority }) => `${id} ${priority}`)).toEqual(["1 100", "2 7", "51 9"]);
  expect(config?.notifiers.get("INSTANCE I1")?.any?.words).toEqual(["/k/conf.d/n"]);
  expect(read(main, { ...others, "/k/weight.part": "\npriority x" }).errors).toEqual([
    expect.stringMatching(/^\/k\/weight.part:2: priority/),
  ]);
});

test.each([
  [`${instance("track_script { s }")}vrrp_script s { script a }`, ":5: s: its vrrp_script comes later"],
  [instance("priority 255\ntrack_interface { eth1 weight 2 }"), ":5: priority: weights do not apply"],
])("a tracker that moves nothing is named: %#", (text, warning) => {
  expect(read(text).warnings[0]).toContain(warning);
});

test("a sync group drops weights unless it is told to keep them", () => {
  const script = "vrrp_script s {\nscript a\nweight 5\n}\n";
  const members = `${instance("track_script { s }\ntrack_interface { eth1 weight 3 }")}${instance("", 52)}`;
  const weights = (line: string) =>
    read(`${script}vrrp_sync_group G {\ngroup {\nI51\nI52\n}\n${line}\n}\n${members}`).instances.map(({ trackers }) =>
      trackers.map(({ weight }) => weight),
    );
  expect(weights("")).toEqual([[0], []]);
  expect(weights("sync_group_tracking_weight")).toEqual([[5, 3], []]);
  expect(weights("track_script { s weight -9 }")).toEqual([[0, -9], [-9]]);
});

test.each([
  "auth_pass hunter2hunter2",
  "auth_pass=hunter2",
  "auth_pass\nhunter2",
  "auth_pas hunter2",
  "auth_type hunter2",
  "auth_pass a hunter2",
])("%j is never repeated", (line) => {
  const { errors, warnings } = read(instance(`authentication {\nauth_type PASS\n${line}\n}`));
  expect([...errors, ...warnings].join()).toMatch(/^(?!.*hunter2).+$/);
});

test.each([
  ["/bin/sh -c 'a | b'  c", ["/bin/sh", "-c", "a | b", "c"]],
  [String.raw`a\ b \x41\101\n '' \"`, ["a b", "AA\n", "", '"']],
])("the command %s", (text, words) => expect(splitCommand(text)).toEqual(accept(words)));

test("a glob matches as the regular expression for it does", () => {
  const parts = { a: "a", b: "b", "*": ".*", "?": ".", "[ab]": "[ab]", "[!a-b]": "[^a-b]" };
  const pattern = fc.array(fc.constantFrom(...Object.entries(parts)), { maxLength: 5 });
  fc.assert(
    fc.property(pattern, fc.stringMatching(/^[abc]{0,5}$/), (pairs, name) => {
      const expected = new RegExp(`^${pairs.map(([, each]) => each).join("")}$`).test(name);
      expect(matchesGlob(pairs.map(([each]) => each).join(""), name)).toBe(expected);
    }),
    SEEDED,
  );
});

test("a damaged file gives settings or an error, never an exception", () => {
  const words = rke2Role(MEMBER).split(/(?<=\s)/);
  const junk = fc.oneof(
    fc.string(),
    fc.constantFrom("{", "}", '"', "\n", "__proto__ ", "constructor ", "-1 ", "::1 ", ...words),
  );
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(words.length - 1), junk), { maxLength: 6 }), (edits) => {
      const { config, errors } = read(edits.reduce((all, [at, text]) => all.with(at, text), words).join(""));
      expect(config === undefined).toBe(errors.length > 0);
    }),
    SEEDED,
  );
});
