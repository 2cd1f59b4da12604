import { expect, test } from "vitest";
import { generate } from "./generate.ts";
import { objectsIn, orderOf } from "./testing.ts";

const FLAGS = { vip: "192.0.2.10", "vrrp-id": "51", "vrrp-password-file": "/etc/buoy/password" };
const CONF = { "keepalived-conf": "/etc/keepalived/keepalived.conf" };

test.each(["pod", "daemonset"] as const)("a %s for VRRP has its password file, and no credentials", (kind) => {
  const [{ spec }] = objectsIn(generate(kind, orderOf({ flags: FLAGS })).text);
  expect(spec.template?.spec ?? spec).toMatchObject({
    automountServiceAccountToken: false,
    containers: [{ args: ["run", ...Object.entries(FLAGS).map(([name, value]) => `--${name}=${value}`)] }],
    volumes: [{ hostPath: { path: "/etc/buoy/password" } }],
  });
  expect(() => generate(kind, orderOf({ flags: CONF }))).toThrow("the host's scripts");
});

test("a unit confines buoy, unless it runs a keepalived.conf's scripts", () => {
  expect(generate("systemd", orderOf({ flags: FLAGS })).text).toContain(
    "CapabilityBoundingSet=CAP_NET_ADMIN CAP_NET_RAW",
  );
  const { text } = generate("systemd", orderOf({ flags: CONF }));
  expect(text).toMatch(/^Conflicts=keepalived.service$.*^ExecReload=/ms);
  expect(text).not.toMatch(/CapabilityBoundingSet|ProtectSystem|NoNewPrivileges/);
});
