// What the API holds, much of which a tenant can write.

import assert from "node:assert/strict";
import { fields, parseJson } from "../../../src/base/json.ts";
import { readAnnotatedPeers } from "../../../src/config/kube-vip/annotated-peers.ts";
import type { Scope } from "../../../src/config/settings.ts";
import { heldFor, readNotes, statusFromLease, withNotes } from "../../../src/elect/annotations.ts";
import { parseRecord } from "../../../src/elect/etcd-driver.ts";
import { statusError } from "../../../src/kube/api-error.ts";
import { toLease } from "../../../src/kube/lease.ts";
import { addressesOf, useOf } from "../../../src/plan/services/pools.ts";
import type { BgpPeer } from "../../../src/proto/bgp/types.ts";
import { SCOPE as PLAIN_SCOPE } from "../../../src/services/cluster.testing.ts";
import { conditionOf, FAMILIES, problemOf, recordsOf } from "../../../src/services/dynamic/record.ts";
import { readPod } from "../../../src/services/extras/local-pods.ts";
import * as onLeases from "../../../src/services/lease-records.ts";
import { readAliases, readBgpAdvert, readNamed, readPeers, selects } from "../../../src/services/read/bgp.ts";
import { readEndpointSlice, readEndpoints, readNode } from "../../../src/services/read/cluster.ts";
import { stringMap } from "../../../src/services/read/objects.ts";
import { kubeVipPools, metallbPools, readAdvert, readMetallbPool } from "../../../src/services/read/pools.ts";
import { readService } from "../../../src/services/read/service.ts";
import * as stored from "../../../src/services/records.ts";
import { refusing } from "./expect.ts";

const SCOPE: Scope = { ...PLAIN_SCOPE, className: "kube-vip.io/kube-vip-class", egress: true, vlans: ["eth0.10"] };
const KEYS = ["holder", "unheard", "move", "drains", "member", "placer", "placement"];

/** The input is the text of every annotation, condition and etcd value at once. */
export function records(input: Buffer): void {
  const text = input.toString();
  const annotations = Object.fromEntries(KEYS.map((key) => [`kube-buoy/${key}`, text]));
  const { renewTime } = fields(parseJson(text));
  const metadata = { name: "web", namespace: "default", resourceVersion: "1", annotations };
  const lease = toLease({ metadata, spec: { holderIdentity: "a", leaseDurationSeconds: 5, renewTime } });

  const notes = readNotes(lease);
  assert.deepEqual(readNotes({ annotations: withNotes({}, notes) }), notes);
  heldFor(lease);
  statusFromLease(lease, 0);
  parseRecord(text);
  const member = onLeases.readMember(lease);
  if (member) assert.deepEqual(onLeases.readMember({ annotations: onLeases.memberAnnotation(member) }), member);
  const summary = onLeases.readSummary(lease);
  if (summary) assert.ok(onLeases.readSummary({ ...lease, annotations: onLeases.placerAnnotation("", summary) }));
  const placings = stored.readPlacings(annotations);
  assert.deepEqual(stored.readPlacings({ "kube-buoy/placement": stored.placingsText(placings) ?? "" }), placings);

  const types = [...Object.values(stored.CONDITION), ...Object.values(stored.LEASE_CONDITIONS)];
  const conditions = types.map((type) => ({ type, status: "False", reason: "NoPool", message: text }));
  const service = readService({ metadata, spec: { type: "LoadBalancer" }, status: { conditions } }, SCOPE);
  stored.conditionFor(stored.problemIn(service.conditions.get(stored.CONDITION.ready)));
  for (const family of FAMILIES) {
    const record = recordsOf(service)[family];
    if (!record) continue;
    assert.deepEqual(JSON.parse(conditionOf(record).message), record);
    problemOf(record, family);
  }
}

/** The input is one object in JSON, read as every kind. */
export function objects(input: Buffer): void {
  const raw = fields(parseJson(input.toString()));
  readService(raw, SCOPE);
  readNode(raw, true);
  readEndpointSlice(raw);
  readEndpoints(raw);
  readPod(raw);
  refusing(() => toLease(raw));
  statusError(403, raw, "GET", "/api/v1/services");

  const named = readNamed(raw);
  selects(named, { zone: "a" });
  readPeers({ peers: [named], profiles: [named], secret: () => "secret" }, []);
  readAnnotatedPeers(stringMap(fields(raw.metadata).annotations), "bgp", {} as BgpPeer);
  const advert = readBgpAdvert(named, readAliases([named]));
  const pools = kubeVipPools(stringMap(raw.data)).all;
  for (const pool of [...pools, ...metallbPools([readMetallbPool(raw)], [readAdvert(raw)], [advert])]) {
    useOf(pool, { 4: [], 6: [] });
    for (const family of FAMILIES) addressesOf(pool, family).next();
  }
}
