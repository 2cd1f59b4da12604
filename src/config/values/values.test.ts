import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ipFromBytes } from "../../base/address.ts";
import { parseLogLevel, parseSubnet } from "../kube-vip/values.ts";
import { type Parsed, quote } from "../report.ts";
import { SCHEMA, SETTINGS } from "../schema.ts";
import { boolean, duration, integer, name } from "./basic.ts";
import { annotations, objectName } from "./kubernetes.ts";
import { checkUrl, listener, macs, serverUrl, vips } from "./network.ts";

const SEEDED = { seed: 2112, numRuns: 200 };
const shown = (parsed: Parsed<unknown>): unknown => (parsed.ok ? parsed.value : `${parsed.message}. ${parsed.fix}`);
const TYPES = { ...Object.fromEntries(SETTINGS.map(([key, { type }]) => [key, type])), annotations } as Record<
  string,
  { parse(text: string): Parsed<unknown> }
>;

test.each<[string, string, unknown]>([
  ["vip", "192.0.2.10/32, 2001:DB8:0::10/128", ["192.0.2.10", "2001:db8::10"]],
  ["vip", "192.0.2.10,192.0.2.10,", ["192.0.2.10"]],
  ["dead-after", "200", 200],
  ["dead-after", "0.25s", 250],
  ["dead-after", "20ms", 20],
  ["dead-after", "10s", 10_000],
  ["lease-duration", "15s", 15],
  ["preference", "0", 0],
  ["node-name", "CP-1.Example.com", "cp-1.example.com"],
  ["lease-name", "infra/cp.lock", { namespace: "infra", name: "cp.lock" }],
  ["listen", "[::1]:9100", [{ host: "::1", port: 9100 }]],
  ["listen", ":2112", [{ host: undefined, port: 2112 }]],
  ["listen", "localhost:80", [{ host: "localhost", port: 80 }]],
  ["listen", "off", []],
  ["api-server", "127.0.0.1:6443", "https://127.0.0.1:6443"],
  ["api-server", "https://[::1]:6443/", "https://[::1]:6443"],
  ["api-server", "https://proxy.example/k8s/c-1/", "https://proxy.example/k8s/c-1"],
  ["check-url", "http://127.0.0.1:80/ready?full", "http://127.0.0.1/ready?full"],
  ["arp-proxy", "00-00-5E-00-53-01", ["00:00:5e:00:53:01"]],
  ["services", "false", false],
  ["annotations", '{"example.com/Team":"a"}', { "example.com/Team": "a" }],
])("%s reads %j", (key, text, value) => {
  expect(TYPES[key]?.parse(text)).toEqual({ ok: true, value });
});

test.each([
  ["vip", "192.0.2.10/24", "Write 192.0.2.10 alone"],
  ["vip", "2001:db8::10/32", "other than /128"],
  ["vip", "127.0.0.2", "loopback"],
  ["vip", "ff02::1", "multicast"],
  ["vip", "0.0.0.0,2001:db8::1", "unspecified"],
  ["vip", "fe80::1", "link-local"],
  ["vip", "169.254.1.1", "link-local"],
  ["vip", "255.255.255.255", "broadcast"],
  ["vip", "::ffff:192.0.2.10", "IPv4-mapped"],
  ["vip", "192.0.2", "not an IP address"],
  ["vip", "192.0.2.010", "not an IP address"],
  ["vip", "192.0.2.10:6443", "--port"],
  ["vip", "api.example.com,192.0.2.1", "cannot be a DNS name here"],
  ["vip", "192.0.2.10,192.0.2.11", "more than one IPv4"],
  ["vip", ",", "no address"],
  ["dead-after", "19", "A bare number is milliseconds"],
  ["dead-after", "10.001s", "out of range"],
  ["announce-every", "499ms", "out of range"],
  ["renew-deadline", "2.5", "whole seconds"],
  ["renew-deadline", "1", "out of range"],
  ["preference", "256", "0 to 255"],
  ["port", "0x50", "not a whole number"],
  ["node-name", "cp 1", "space"],
  ["node-name", "cp\u001b[2J", "invisible"],
  ["cluster-name", "é".repeat(32), "64 bytes"],
  ["lease-name", "CP_lock", "not a valid name for a Lease"],
  ["lease-name", "a.b/lock", "not a valid name for a namespace"],
  ["lease-name", "a/b/c", "not a valid name for a Lease"],
  ["listen", "2112", ":2112 for every address"],
  ["listen", "::1:2112", "[::1]:2112"],
  ["listen", "300.0.0.1:80", "not an address"],
  ["election", "kubernets", "Did you mean kubernetes?"],
  ["log-level", "warning", "Did you mean warn?"],
  ["api-server", "https:/host", "not an http or https URL"],
  ["check-url", "ftp://host/", "not an http or https URL"],
  ["arp-proxy", "ff:ff:ff:ff:ff:ff", "no device's address"],
  ["pool", "192.0.2.0-28", "not a range of addresses"],
  ["annotations", '{"a b":"c"}', "annotation key"],
  ["annotations", '{"a":1}', "not a string"],
  ["annotations", "a=b", "not a JSON object"],
])("%s refuses %j", (key, text, words) => {
  expect(shown(TYPES[key]?.parse(text) as Parsed<unknown>)).toContain(words);
});

describe("properties", () => {
  const pieces = fc.constantFrom(...":/,.@?[]-% \n\0\u202e", "192.0.2.1", "::", "https://", "1", "ms", "a", "{}", "32");
  const noise = fc.oneof(fc.string({ unit: pieces }), fc.string({ unit: "binary" }));

  test.each([
    ...Object.entries(TYPES),
    ["vip_loglevel", { parse: parseLogLevel }],
    ["vip_subnet", { parse: parseSubnet }],
  ] as const)("%s never throws, and refuses in one printable line with a fix", (_, type) => {
    const property = fc.property(noise, (text) => {
      const parsed = type.parse(text);
      if (!parsed.ok) expect(`${parsed.message}|${parsed.fix}`).toMatch(/^[^\p{Cc}\p{Cf}]+\|[^\p{Cc}\p{Cf}]+[.?]$/u);
    });
    fc.assert(property, SEEDED);
  });

  test("an address keeps its value as a VIP and as a listener", () => {
    const bytes = (first: number, length: number) =>
      fc.uint8Array({ minLength: length - 1, maxLength: length - 1 }).map((rest) => Uint8Array.of(first, ...rest));
    const property = fc.property(bytes(10, 4), bytes(0xfd, 16), fc.integer({ min: 1, max: 65535 }), (a, b, port) => {
      const [v4, v6] = [ipFromBytes(a), ipFromBytes(b)];
      expect(shown(vips.parse(`${v6.toUpperCase()}/128 , ${v4}`))).toEqual([v6, v4]);
      expect(shown(listener.parse(`[${v6}]:${port}`))).toEqual([{ host: v6, port }]);
      const octets = [2, ...a, 1].map((byte) => byte.toString(16).padStart(2, "0"));
      expect(shown(macs.parse(octets.join("-").toUpperCase()))).toEqual([octets.join(":")]);
    });
    fc.assert(property, SEEDED);
  });

  test("numbers and durations are accepted exactly within their bounds", () => {
    const property = fc.property(fc.integer({ min: -50, max: 350 }), (n) => {
      const expected = n >= 20 && n <= 300 ? { ok: true, value: n } : { ok: false };
      expect(integer("n", 20, 300).parse(`${n}`)).toMatchObject(expected);
      for (const text of [`${n}`, `${n}ms`, `${n / 1000}s`]) {
        expect(duration("20ms", "0.3s").parse(text)).toMatchObject(expected);
      }
    });
    fc.assert(property, SEEDED);
  });

  test("an accepted name fits its field, also when lower case is longer", () => {
    const property = fc.property(fc.string({ unit: fc.constantFrom("a", "İ", "É"), minLength: 1 }), (text) => {
      const parsed = name(9, (each) => each.toLowerCase()).parse(text);
      expect(parsed.ok).toBe(Buffer.byteLength(text.toLowerCase()) <= 9);
    });
    fc.assert(property, SEEDED);
    expect(SCHEMA["node-name"].type.parse("a".repeat(254)).ok).toBe(false);
  });

  test("an accepted Lease name is safe in a URL's path", () => {
    const property = fc.property(fc.string({ unit: fc.constantFrom(..."aaa0./-%?"), maxLength: 6 }), (text) => {
      const parsed = objectName("Lease").parse(text);
      if (!parsed.ok) return;
      const path = `/${parsed.value.namespace ?? "x"}/${encodeURIComponent(parsed.value.name)}`;
      expect(new URL(path, "https://host").pathname).toBe(text.includes("/") ? `/${text}` : `/x/${text}`);
    });
    fc.assert(property, SEEDED);
  });

  test("booleans are read in any case", () => {
    const property = fc.property(fc.mixedCase(fc.constantFrom("true", "yes", "on", "false", "no", "off")), (text) => {
      expect(shown(boolean.parse(text))).toBe(["true", "yes", "on"].includes(text.toLowerCase()));
    });
    fc.assert(property, SEEDED);
  });

  test("a password in a URL is never shown, however the URL is broken", () => {
    const property = fc.property(fc.constantFrom("https://", "htps://", "https:/", ""), noise, (scheme, junk) => {
      const url = `${scheme}admin:hunter2${junk}@host/`;
      expect(quote(url)).not.toContain("hunter2");
      for (const type of [checkUrl, serverUrl]) expect(shown(type.parse(url))).not.toContain("hunter2");
    });
    fc.assert(property, SEEDED);
  });
});
