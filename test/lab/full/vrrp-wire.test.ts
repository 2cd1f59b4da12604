// keepalived is the judge of what a file means: from the same one, buoy must send the same adverts.
import { expect, test } from "vitest";
import { IPV4, IPV6, now, sleep, until, VIP4, VIP6 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { block, FAST, instance, START, VRID } from "../vrrp-lab.ts";

const auth = (...lines: string[]): string => instance(100, [block("authentication", ...lines)]);
const script = (name: string, command: string, ...lines: string[]): string =>
  block(`vrrp_script ${name}`, `script "${command}"`, ...lines);
const tracking = (priority: number, ...lines: string[]): string =>
  instance(priority, [...FAST, block("track_script", ...lines)]);
const PASSING = script("good", "/bin/true", "weight 7");
const FAILING = script("bad", "/bin/false", "weight -30");
const grouped = (...lines: string[]): string =>
  PASSING +
  block("vrrp_sync_group G", block("group", "VI_51", "VI_52"), ...lines) +
  tracking(100, "good") +
  instance(100, FAST, ["198.18.0.101"], 52);

const FILES: Record<string, string> = {
  "no setting but the needed": instance(100, []).replace("priority 100\n", ""),
  "state MASTER with no priority": instance(100, ["state MASTER"]).replace("priority 100\n", ""),
  "a long password": auth("auth_type PASS", "auth_pass 0123456789"),
  "a password that a comment cuts": auth("auth_type PASS", "auth_pass ab!cd#e"),
  "a quoted password": auth("auth_type PASS", 'auth_pass "a b#é"'),
  "a password with no type": auth("auth_pass secret"),
  "a block on one line": instance(100, ["authentication { auth_type PASS auth_pass secret }"]),
  "a password under version 3": instance(100, [...FAST, block("authentication", "auth_type PASS", "auth_pass x")]),
  "version 3 from global_defs": block("global_defs", "vrrp_version 3") + instance(100, ["advert_int 0.25"]),
  "a fraction under version 2": instance(100, ["advert_int 1.6"]),
  "a fraction under version 3": instance(100, ["version 3", "advert_int 0.126"]),
  "a keyword given twice": instance(100, [...FAST, "priority 120"]),
  "several addresses, and one excluded": instance(
    100,
    [...FAST, block("virtual_ipaddress_excluded", "198.18.0.90")],
    ["198.18.0.102/24", `${VIP4} dev eth0`],
  ),
  "another group": block("global_defs", "vrrp_mcast_group4 224.0.0.99") + instance(100),
  unicast: instance(100, [...FAST, block("unicast_peer", "198.18.0.12")]),
  IPv6: instance(100, ["advert_int 0.2"], ["fe80::51", VIP6]),
  "IPv6 by unicast": instance(
    100,
    [...FAST, "unicast_ttl 255", "unicast_src_ip 2001:db8::11", block("unicast_peer", "2001:db8::12")],
    [VIP6],
  ),
  "the virtual MAC": instance(100, [...FAST, "use_vmac"]),
  "the virtual MAC over IPv6": instance(100, [...FAST, "use_vmac"], [VIP6]),
  vmac_xmit_base: instance(100, [...FAST, "use_vmac", "vmac_xmit_base"]),
  "variables and conditions": `$LEVEL=77\n${instance(100, [...FAST, "@a priority $LEVEL", "@^a priority 5", "@b priority 6"])}`,
  weights: PASSING + FAILING + tracking(100, "good", "bad"),
  "weights at the tracker": PASSING + FAILING + tracking(100, "good weight -9", "bad weight 9"),
  "reversed weights": PASSING + FAILING + tracking(100, "good weight 7 reverse", "bad weight -30 reverse"),
  "the lowest priority": FAILING + tracking(10, "bad"),
  "the highest priority": PASSING + tracking(250, "good"),
  "an owner's weights": FAILING + tracking(255, "bad"),
  "a command with quotes":
    script("good", "/bin/sh -c 'test 1 = 1 && exit 0; exit 1'", "weight 3") + tracking(100, "good"),
  "a script defined below its use": tracking(100, "good") + PASSING,
  "a tracked link": instance(100, [...FAST, block("track_interface", "eth1 weight 11")]),
  "a sync group": grouped(),
  "a sync group with weights": grouped("sync_group_tracking_weight"),
};

test.each(Object.entries(FILES))("%s", async (_name, conf) => {
  const advertOf = async (program: keyof typeof START): Promise<object> => {
    const lab = await openLab();
    const a = await lab.host("a", { management: true });
    await lab.host("b");
    const capture = await a.capture();
    await START[program](a, conf);
    const adverts = (since: number) =>
      capture.frames({ direction: "sent", since }).flatMap(({ etherType, source, destination, bytes }) => {
        const [ttl, protocol, ends, payload] = etherType === IPV4 ? [22, 23, 26, 34] : [21, 20, 22, 54];
        if (![IPV4, IPV6].includes(etherType) || bytes[protocol] !== 112 || bytes[payload + 1] !== VRID) return [];
        return {
          source,
          destination,
          ttl: bytes[ttl],
          addresses: bytes.toString("hex", ends, payload),
          advert: bytes.toString("hex", payload, etherType === IPV4 ? 14 + bytes.readUInt16BE(16) : undefined),
        };
      });
    await until(() => adverts(0).length > 0, { everyMs: 100 });
    // The first may come before the scripts' results, or before the virtual MAC is in use.
    await sleep(500);
    const since = now();
    return until(() => adverts(since)[0], { everyMs: 100 });
  };
  const [ours, theirs] = await Promise.all([advertOf("buoy"), advertOf("keepalived")]);
  expect(ours).toEqual(theirs);
});
