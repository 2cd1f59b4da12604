import { expect, test } from "vitest";
import { start } from "../config/testing.ts";
import { HOLDING } from "../elect/status.testing.ts";
import { readService } from "../services/read/service.ts";
import { KubeVipMetrics } from "./kube-vip-metrics.ts";

const { settings } = start("manager", { env: { svc_enable: "true" } });
const ADDRESS = "192.0.2.80";
const MEASURES = { version: "1.2.3", node: "cp-1", addresses: [], acquired: 0, lost: [], tallies: [], requests: {} };

function service(namespace: string, resourceVersion: string, annotations = {}) {
  const metadata = { name: "web", namespace, uid: namespace, resourceVersion, annotations };
  const status = { loadBalancer: { ingress: [{ ip: ADDRESS }] } };
  return readService({ metadata, spec: { type: "LoadBalancer" }, status }, settings.services.scope);
}

function pass(services, holds: boolean, seconds = 0.02) {
  const wanted = new Map([[ADDRESS, { services: ["a/web"] }]]);
  return { services, wanted, holds: () => holds, isPlacer: holds, seconds };
}

const lines = (metrics: KubeVipMetrics, more = {}) => metrics.render({ ...MEASURES, ...more }).split("\n");

test("only the manager has them", () => {
  expect(settings.kubeVipMetrics).toBe(true);
  expect(start("run", { flags: { vip: "192.0.2.9" } }).settings.kubeVipMetrics).toBeUndefined();
});

test("every family of kube-vip's is there, with its type", () => {
  const types = lines(new KubeVipMetrics({})).flatMap((line) => line.match(/(?<=^# TYPE kube_vip_).*/) ?? []);
  expect(types.sort()).toEqual([
    "active_services gauge",
    "build_info gauge",
    "is_leader gauge",
    "leader_election_transitions_total counter",
    "manager_all_services_events counter",
    "manager_bgp_session_info gauge",
    "service_election_attempts_total counter",
    "service_election_errors_total counter",
    "service_election_loops gauge",
    "service_reconcile_duration_seconds histogram",
    "service_reconcile_errors_total counter",
  ]);
});

test("the VIP and the sessions", () => {
  const peers = [
    { name: "r", address: "192.0.2.1", port: 179, state: "established" },
    { name: "eth1", address: null, port: 179, state: "open-sent" },
  ];
  const all = lines(new KubeVipMetrics({ vip: "plndr-cp-lock" }), { addresses: [HOLDING], acquired: 2, peers });
  expect(all.filter((line) => /^kube.* [12]$/.test(line))).toEqual([
    'kube_vip_is_leader{node="cp-1",lease_name="plndr-cp-lock"} 1',
    'kube_vip_leader_election_transitions_total{lease_name="plndr-cp-lock"} 2',
    'kube_vip_manager_bgp_session_info{state="ESTABLISHED",peer="192.0.2.1:179"} 1',
    'kube_vip_manager_bgp_session_info{state="OPENSENT",peer="eth1"} 1',
  ]);
});

test("Services are counted as they come, change, move and go, and no series comes twice", () => {
  const metrics = new KubeVipMetrics({ services: "plndr-svcs-lock" });
  const bad = service("b", "1", { "kube-vip.io/loadbalancerIPs": "%" });
  metrics.observe(pass([service("a", "1"), bad], true));
  metrics.observe(pass([service("a", "1"), bad], false));
  metrics.observe(pass([service("a", "2"), bad], true, 3));
  const all = lines(metrics, { services: { status: { placer: "cp-1" } } });
  expect(all).toEqual(
    expect.arrayContaining([
      'kube_vip_manager_all_services_events{type="ADDED"} 2',
      'kube_vip_manager_all_services_events{type="MODIFIED"} 1',
      'kube_vip_active_services{namespace="b"} 1',
      'kube_vip_is_leader{node="cp-1",lease_name="plndr-svcs-lock"} 1',
      'kube_vip_is_leader{node="cp-1",lease_name="kubevip-web"} 1',
      'kube_vip_leader_election_transitions_total{lease_name="plndr-svcs-lock"} 2',
      'kube_vip_service_election_attempts_total{namespace="a",name="web"} 2',
      'kube_vip_service_election_attempts_total{namespace="b",name="web"} 0',
      'kube_vip_service_reconcile_errors_total{namespace="b",name="web",reason="invalid_config"} 1',
      'kube_vip_service_reconcile_duration_seconds_bucket{namespace="a",le="0.01"} 0',
      'kube_vip_service_reconcile_duration_seconds_bucket{namespace="a",le="2.5"} 1',
      'kube_vip_service_reconcile_duration_seconds_bucket{namespace="a",le="+Inf"} 2',
      'kube_vip_service_reconcile_duration_seconds_sum{namespace="a"} 3.02',
      'kube_vip_service_reconcile_duration_seconds_count{namespace="a"} 2',
    ]),
  );
  const names = all.filter((line) => line.startsWith("kube")).map((line) => line.split(" ")[0]);
  expect(new Set(names).size).toBe(names.length);

  metrics.observe(pass([], false));
  expect(lines(metrics)).toContain('kube_vip_manager_all_services_events{type="DELETED"} 2');
  expect(lines(metrics).filter((line) => line.includes("namespace="))).toEqual([]);
});
