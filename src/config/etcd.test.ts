import fc from "fast-check";
import { expect, test } from "vitest";
import { endpoints } from "./schema-etcd.ts";
import { start } from "./testing.ts";

const vip = "192.0.2.9";

test("kube-vip's flags give kube-vip's election", () => {
  const flags = { leaderElectionType: "etcd", etcdEndpoints: "192.0.2.1:2379,[2001:db8::1]", etcdCACert: "/ca" };
  const env = { address: vip, vip_leaseduration: "5", vip_renewdeadline: "3", vip_retryperiod: "1", lb_enable: "true" };
  const { settings, warnings } = start("manager", { flags: { ...flags, etcdCert: "/crt", etcdKey: "/key" }, env });
  expect(settings?.election).toEqual({
    kind: "etcd",
    name: "kube-system-plndr-cp-lock",
    endpoints: ["https://192.0.2.1:2379", "https://[2001:db8::1]:2379"],
    ...{ caFile: "/ca", certFile: "/crt", keyFile: "/key", strict: false, leaseSeconds: 5, retrySeconds: 1 },
  });
  expect(settings).toMatchObject({ fenceSeconds: 3, check: { kind: "tcp", port: 6443 } });
  expect(warnings).toEqual([expect.stringContaining("no servers to spread")]);
});

test("endpoints alone choose the election", () => {
  expect(start("run", { flags: { vip, "etcd-endpoints": "etcd.example", strict: "true" } })).toMatchObject({
    warnings: [],
    settings: { election: { kind: "etcd", strict: true, endpoints: ["http://etcd.example:2379"] } },
  });
});

test.each([
  [{ election: "etcd" }, /no endpoint/],
  [{ "etcd-endpoints": "https://root:s3cret@etcd" }, /"https:\/\/\*\*\*@etcd" is not an endpoint/],
  [{ "etcd-endpoints": "etcd:70000" }, /not an endpoint/],
  [{ "etcd-endpoints": vip }, /is at the VIP/],
  [{ "etcd-endpoints": "etcd", "etcd-cert-file": "/crt" }, /go together/],
  [{ "etcd-endpoints": "etcd", election: "etcd", services: "true" }, /Services need the kubernetes election/],
])("%j is one error", (flags, error) => {
  expect(start("run", { flags: { vip, ...flags } }).errors).toEqual([expect.stringMatching(error)]);
});

test("whatever is accepted is a URL", () => {
  const parts = fc.array(fc.constantFrom("http://", "a", "1", ".", ":", "[", "]", "::1", "/", ",", "-", "99999"));
  const isSound = (all: string[]) => {
    const parsed = endpoints.parse(all.join(""));
    return !parsed.ok || parsed.value.every((each) => URL.canParse(each.includes("://") ? each : `http://${each}`));
  };
  fc.assert(fc.property(parts, isSound), { seed: 1, numRuns: 500 });
});
