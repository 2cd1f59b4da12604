import { expect, test } from "vitest";
import { readSettings } from "./read.ts";

const NAME = "api.example.com";
const read = (env) =>
  readSettings({ mode: "manager", flags: {}, strayArguments: [], env, hostname: "a", files: { exists: () => false } });

// biome-ignore format: a table reads best with one row on a line
test.each([
  [{ address: "API.example.com" }, { name: NAME, families: "first" }],
  [{ address: NAME, dns_mode: "dual", dhcp_mode: "ipv4", vip_ddns: "false" }, { name: NAME, families: [4, 6] }],
  [{ address: NAME, vip_ddns: "True", dns_mode: "first" }, { name: NAME, hostName: "api", families: [4] }],
  [{ address: NAME, vip_ddns: "true", dns_mode: "ipv6" }, { name: NAME, hostName: "api", families: [6] }],
  [{ address: NAME, vip_ddns: "true", dns_mode: "ipv6", dhcp_mode: "dual" }, { name: NAME, hostName: "api", families: [4, 6] }],
  [{ address: "::, 0.0.0.0", BUOY_CLUSTER_NAME: "Blue" }, { hostName: "blue", families: [4, 6] }],
  [{ address: "192.0.2.10", vip_ddns: "true", dns_mode: "nonsense" }, undefined],
])("%j", (env, source) => {
  const { settings, findings } = read(env);
  expect(findings).toEqual([]);
  expect(settings.vipSource).toEqual(source);
});

test.each([
  [{ address: "0.0.0.0" }, "needs a name"],
  [{ address: "0.0.0.0", BUOY_CLUSTER_NAME: "a_b" }, "needs a name"],
  [{ address: "0.0.0.0,2001:db8::1" }, "unspecified"],
  [{ address: "192.0.2.x" }, "not an IP address"],
  [{ address: `${"a".repeat(64)}.example.com` }, "cannot be a DNS name"],
  [{ address: NAME, dns_mode: "both" }, "not a choice"],
  [{ address: NAME, BUOY_SERVERS: "10.0.0.1" }, "needs a fixed address"],
])("%j is refused", (env, words) => {
  const { settings, findings } = read(env);
  expect(settings).toBeUndefined();
  expect(findings.map(({ message }) => message).join()).toContain(words);
});
