import { parseVersion } from "../../base/version.ts";
import type { Endpoint } from "../../kube/endpoint.ts";
import { type Greeting, greet, type ServingCertificate } from "../../kube/greeting.ts";
import type { Access } from "../../kube/kubectl-config.ts";
import type { Distribution } from "../model/nodes.ts";
import { type Knob, knob, type Place } from "../model/setting.ts";
import { noteIssued } from "../read/distributions/credentials.ts";
import type { Notes } from "../read/notes.ts";
import { type Cause, greetingCause, unverifiable } from "./api-failures.ts";
import { API_CERTIFICATES, isFile } from "./host-files.ts";

const GREETING_MS = 5000;
/** Every distribution's serving certificate has this name. */
const API_NAME = "kubernetes";
const LOCAL: Endpoint = { secure: true, host: "127.0.0.1", port: 6443, prefix: "" };

/** A server whose certificate has been verified. */
export interface Way {
  readonly endpoint: Endpoint;
  readonly tlsName: string;
  readonly greeting: Greeting;
}

export function noteFailure(cause: Cause, { origin, profile }: Access, notes: Notes): void {
  notes.add("apiFailures", { ...cause, at: { object: origin, field: "server" }, host: profile.server.host });
}

/**
 * Notes what the kubeconfig's server presents, and why it cannot be used. A broken VIP is the usual reason to run
 * doctor, so it then looks for another way in that the cluster's CA vouches for.
 */
export async function findWay(access: Access, notes: Notes): Promise<Way | undefined> {
  const { server, tlsServerName, ca, insecure } = access.profile;
  const approach = async (endpoint: Endpoint, tlsName: string): Promise<Way> => ({
    endpoint,
    tlsName,
    greeting: await greet(endpoint, { tlsName, ca, timeoutMs: GREETING_MS }),
  });
  const named = await approach(server, tlsServerName ?? server.host);
  const { problem, certificate } = named.greeting;
  if (tlsServerName === undefined && server.prefix === "") {
    const host = { value: server.host, at: { object: access.origin, field: "server" }, knob: knob("server") };
    notes.add("endpoints", { use: "client", host, port: server.port });
  }
  if (!server.secure || (insecure && certificate)) {
    noteCertificate(certificate, notes);
    noteFailure(unverifiable(access), access, notes);
    return undefined;
  }
  if (problem === undefined) {
    noteCertificate(certificate, notes);
    return named;
  }
  noteFailure(greetingCause(problem, named.greeting, access, namesKnob(certificate)), access, notes);

  const others: Endpoint[] = [
    ...(problem === "ERR_TLS_CERT_ALTNAME_INVALID" ? [server] : []),
    ...(API_CERTIFICATES.some(isFile) ? [LOCAL] : []),
  ];
  for (const endpoint of ca === undefined ? [] : others) {
    const way = await approach(endpoint, API_NAME);
    if (way.greeting.problem !== undefined) continue;
    noteCertificate(way.greeting.certificate, notes);
    return way;
  }
  noteCertificate(certificate, notes);
  return undefined;
}

function distributionOf(certificate: ServingCertificate | undefined): Distribution | undefined {
  const issuer = certificate?.issuer ?? "";
  if (issuer.startsWith("k3s-")) return "k3s";
  if (issuer.startsWith("rke2-")) return "RKE2";
  return issuer === "kubernetes" ? "kubeadm" : undefined;
}

function namesKnob(certificate: ServingCertificate | undefined): Knob {
  const distribution = distributionOf(certificate);
  if (distribution === undefined) return knob("certSANs", "{} to the names of the API server's certificate");
  if (distribution === "kubeadm") return knob("apiServer.certSANs", "{} under apiServer.certSANs");
  return knob("tls-san", `{} under tls-san in /etc/rancher/${distribution.toLowerCase()}/config.yaml`);
}

function noteCertificate(certificate: ServingCertificate | undefined, notes: Notes): void {
  const at: Place = { object: "the API server's certificate" };
  if (certificate === undefined) return;
  if (!certificate.names.includes(API_NAME)) {
    notes.skip(at, "A proxy answers with a certificate of its own.");
    return;
  }
  noteIssued({ value: certificate.names, at, knob: namesKnob(certificate) }, certificate.notAfterMs, notes);
}

export function noteRelease(gitVersion: string | undefined, { greeting }: Way, notes: Notes): void {
  const suffix = gitVersion?.replace(/^v[\d.]+/, "") ?? "";
  // Hosted clusters name their CA as kubeadm does, but mark their version.
  const plain = suffix === "" ? distributionOf(greeting.certificate) : undefined;
  notes.add("releases", {
    distribution: suffix.includes("k3s") ? "k3s" : suffix.includes("rke2") ? "RKE2" : plain,
    version: { value: parseVersion(gitVersion), at: { object: "the API server" }, knob: knob("version") },
  });
}
