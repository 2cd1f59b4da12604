import { createServer } from "node:http";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { start } from "../config/testing.ts";
import { exchange } from "../linux/upnp.ts";
import { demandsOf } from "../plan/services/demands.ts";
import { slotOf, wishesOf } from "../plan/services/upnp.ts";
import { decodeDescription, decodeReply, decodeSearchReply, encodeCall, mappingIn } from "../proto/upnp.ts";
import { readService } from "./read/service.ts";
import { Mapper } from "./upnp-mapper.ts";

const GATEWAY = "192.0.2.1";
const AT = { port: 5000, path: "/root.xml" };
const TYPE = "urn:schemas-upnp-org:service:WANIPConnection:1";
const found = (url: string) =>
  decodeSearchReply(`HTTP/1.1 200 OK\r\nST: urn:x:device:InternetGatewayDevice:1\r\nLocation: ${url}\r\n\r\n`, GATEWAY);
const described = (url: string, base = "") =>
  decodeDescription(
    `<root>${base}<service><serviceType>${TYPE}</serviceType><controlURL>${url}</controlURL></service></root>`,
    GATEWAY,
    AT,
  );

describe("replies", () => {
  test("give places on the gateway", () => {
    expect(found("http://192.0.2.1:5000/root.xml")).toEqual({ ok: true, packet: AT });
    expect(described("ctl?a=1&amp;b").packet).toEqual([{ port: 5000, path: "/ctl?a=1&b", type: TYPE }]);
    expect(described("/c", "<URLBase>http://192.0.2.1</URLBase>").packet).toEqual([
      { port: 80, path: "/c", type: TYPE },
    ]);
  });

  test.each([
    "http://192.0.2.2/",
    "http://192.0.2.1@192.0.2.2/",
    "http://192.0.2.1.example.com/",
    "https://192.0.2.1/",
    "file:///x",
    "//192.0.2.2/",
    "\\\\192.0.2.2/",
  ])("cannot lead to %s", (url) => {
    for (const result of [found(url), described(url), described("/c", `<URLBase>${url}</URLBase>`)])
      expect(result.ok).toBe(false);
  });

  test("over IPv6 give only a port and a path, of the firewall's service", () => {
    const type = "urn:schemas-upnp-org:service:WANIPv6FirewallControl:1";
    const xml = (url: string) =>
      [TYPE, type].map((each) => `<service><serviceType>${each}</serviceType><controlURL>${url}</controlURL>`).join("");
    const read = (url: string) => decodeDescription(xml(url), "fe80::1", AT);
    expect(read("/six").packet).toEqual([{ port: 5000, path: "/six", type }]);
    expect(read("http://[2001:db8::9]:81/six").packet).toEqual([{ port: 81, path: "/six", type }]);
    for (const url of ["http://example.com/", "http://192.0.2.1/", "https://[fe80::1]/"])
      expect(read(url).ok).toBe(false);
  });

  test("never throw, and never give a path that could forge a request", () => {
    const check = (text: string) => {
      for (const place of [found(`http://192.0.2.1/${text}`).packet, described(text).packet?.[0]])
        if (place) expect(place.path).toMatch(/^\/[!-~]*$/);
      decodeSearchReply(text, GATEWAY);
      decodeDescription(text, GATEWAY, AT);
      expect(mappingIn(decodeReply(200, text).packet)).toBeUndefined();
      expect(encodeCall(TYPE, "A", { B: text }).split("<")).toHaveLength(
        encodeCall(TYPE, "A", { B: "" }).split("<").length,
      );
    };
    fc.assert(fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), check), { seed: 1 });
  });

  test("are bounded in size and time, and a redirect is only an answer", async () => {
    const server = createServer(({ url }, response) => {
      if (url === "/big") response.end("x".repeat(70_000));
      else if (url === "/away") response.writeHead(302, { location: "/big" }).end();
      else response.write("x");
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    const { signal } = new AbortController();
    const ask = (path: string) => exchange("127.0.0.1", { port: server.address().port, path }, { signal });
    await expect(ask("/big")).rejects.toThrow("more than 64 KiB");
    expect(await ask("/away")).toEqual({ status: 302, body: "" });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const slow = expect(ask("/slow")).rejects.toThrow("in time");
    await new Promise((resolve) => server.once("request", resolve));
    vi.advanceTimersByTime(2000);
    await slow;
  });
});

const { scope } = start("manager", { env: { svc_enable: "true" } }).settings.services;
const ASKS = { "kube-vip.io/forwardUPNP": "true" };

function service(name: string, ip: string, ports: number[], annotations: object = ASKS) {
  const spec = { type: "LoadBalancer", ports: ports.map((port) => ({ port })) };
  const status = { loadBalancer: { ingress: [{ ip }] } };
  return readService({ metadata: { name, namespace: "n", annotations }, spec, status }, scope);
}

function passOf(services, holds = (_: string) => true) {
  const snapshot = { services, pools: { all: [], links: new Map() }, backends: () => undefined };
  return {
    services,
    wanted: demandsOf(snapshot, ({ ingress }) => ingress, new Set()),
    holds,
    isVouchedFor: (address) => address !== "10.9.9.9",
  };
}

test("a Service gets only its own ports, on an address that this node holds, and after older Services", () => {
  const pass = passOf(
    [
      service("elsewhere", "192.0.2.79", [25]),
      service("private", "192.0.2.80", [5432], {}),
      service("joiner", "192.0.2.80", [5432, 80]),
      service("late", "192.0.2.81", [25]),
      service("hasty", "192.0.2.82", [81], { ...ASKS, "kube-vip.io/upnp-lease-duration": "1ms" }),
      service("six", "2001:db8::1", [80]),
      service("six-too", "2001:db8::2", [80]),
      service("distant", "10.9.9.9", [445]),
      { ...service("sly", "192.0.2.83", [22]), labels: { "service.kubernetes.io/service-proxy-name": "" } },
    ],
    (address) => address !== "192.0.2.79",
  );
  const { wishes, problems } = wishesOf(pass, 4);
  expect(wishesOf(pass, 6)).toMatchObject({ wishes: [{ service: "n/six" }, { service: "n/six-too" }], problems: [] });
  expect(wishes).toMatchObject([{ service: "n/joiner", port: 80, seconds: 3600 }]);
  expect(problems.map(({ message }) => message)).toEqual(
    [
      /joiner: another Service/,
      /late: the older Service n\/elsewhere/,
      /hasty: .*10s to 168h/,
      /distant: .*in no pool/,
      /sly: a label/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("mappings are made, renewed, restored and removed, and those of others stay", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  const ending = new AbortController();
  onTestFinished(() => {
    ending.abort();
    vi.useRealTimers();
  });
  const entry = (port: number, address: string, description: string) =>
    [`TCP ${port}`, { protocol: "TCP", port, address, description }] as const;
  const table = new Map([
    entry(22, "192.0.2.80", "by hand"),
    entry(23, "192.0.2.80", "buoy n/gone"),
    entry(24, "192.0.2.99", "buoy n/another-nodes"),
    entry(443, "192.0.2.7", "a console"),
  ]);
  const add = vi.fn(async (mapping) => table.set(slotOf(mapping), mapping) && 0);
  const remove = async (mapping) => (table.delete(slotOf(mapping)) ? 0 : 714);
  const gateway = {
    gateway: GATEWAY,
    outside: async () => "203.0.113.1",
    list: async () => [...table.values()],
    add,
    remove,
  };
  const upnp = new Mapper(4, vi.fn(), async () => gateway);
  const ports = () => [...table.values()].map(({ port }) => port).sort((a, b) => a - b);
  const holds = (address: string) => address === "192.0.2.80";
  upnp.observe(passOf([service("web", "192.0.2.80", [80, 443])], holds));
  void upnp.run(() => [GATEWAY], vi.fn(), ending.signal);

  await vi.advanceTimersByTimeAsync(1_700_000);
  expect(ports()).toEqual([22, 24, 80, 443]);
  expect(upnp.warnings).toMatchObject([{ message: expect.stringContaining("TCP 443 to 192.0.2.7") }]);
  expect(upnp.status()).toMatchObject([{ service: "n/web", port: 80, outside: "203.0.113.1" }]);
  expect(add).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(101_000);
  expect(add).toHaveBeenCalledTimes(2);
  table.delete("TCP 80");
  await vi.advanceTimersByTimeAsync(61_000);
  expect(ports()).toContain(80);

  expect([...upnp.lingering(new Map()).keys()]).toEqual(["192.0.2.80"]);
  upnp.observe(passOf([], holds));
  await vi.advanceTimersByTimeAsync(500);
  expect(ports()).toEqual([22, 24, 443]);
  expect([upnp.lingering(new Map()).size, upnp.warnings, upnp.status()]).toEqual([0, [], []]);
});
