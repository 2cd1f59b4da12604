import { X509Certificate } from "node:crypto";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bracketed, FAMILIES, Group, hostRoute, names, outcome, serveHttp, test } from "./lib/group.ts";
import { type Buoy, type Host, type Lab, now, sleep, until, VIP4, VIP6 } from "./lib/index.ts";
import { kubernetesTools } from "./lib/kubernetes/tools.ts";

/** Below every host's own address, so that they sort first. */
const [LOW4, LOW6] = ["198.18.0.5", "2001:db8::5"];

/** The addresses in the API server's certificate, when kubeadm is left to pick the one to advertise. */
async function kubeadmSans(lab: Lab, host: Host): Promise<string[]> {
  const { kubeadm } = await kubernetesTools();
  const folder = await mkdtemp(join(lab.folder, "pki-"));
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const kubernetesVersion = (await host.run([kubeadm, "version", "--output=short"])).trim();
  const documents = [
    { apiVersion, kind: "InitConfiguration", nodeRegistration: { criSocket: "unix:///run/none.sock" } },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion,
      certificatesDir: folder,
      encryptionAlgorithm: "ECDSA-P256",
    },
  ];
  const config = join(folder, "kubeadm.yaml");
  await writeFile(config, documents.map((document) => `---\n${JSON.stringify(document)}\n`).join(""));
  for (const name of ["ca", "apiserver"]) await host.run([kubeadm, "init", "phase", "certs", name, "--config", config]);
  const { subjectAltName = "" } = new X509Certificate(await readFile(join(folder, "apiserver.crt")));
  return subjectAltName.match(/(?<=IP Address:)198[\d.]+/g) ?? [];
}

/** What a network manager does when it applies its settings again. It leaves any other address first on the link. */
async function readdress(host: Host, daemon?: Buoy): Promise<void> {
  const own = `${host.ipv4}/24 dev eth0`;
  const input = `address del ${own}\naddress add ${own}\nroute replace default via 198.18.0.1 dev eth0 onlink\n`;
  // A daemon that saw the moment between the two would withdraw the VIP, and never find it first.
  daemon?.freeze();
  await host.run(["ip", "-batch", "-"], { input });
  daemon?.thaw();
}

/** Runs the daemon, which must exit with `status`, say `text`, and touch no address and send no hello. */
async function expectRefusal(host: Host, start: Parameters<Host["cli"]>, status: number, text: string | RegExp) {
  const addresses = async () =>
    (await host.addresses()).map(({ validSeconds, ...rest }) => ({ ...rest, expires: Number.isFinite(validSeconds) }));
  const [before, cable] = await Promise.all([addresses(), host.capture()]);
  const daemon = host.buoy(...start);
  await until(() => !daemon.running, { what: "the daemon to refuse to start" });
  expect(await daemon.child.ended).toMatchObject(outcome(status, text));
  expect(daemon.output()).toMatch(/fix: /);
  expect(await addresses()).toEqual(before);
  await cable.stop();
  expect(cable.frames({ direction: "sent", kind: "hello" })).toEqual([]);
}

describe.concurrent("the VIP never becomes the node's address", () => {
  describe.each([
    { family: "IPv4", vip: LOW4, database: "ahostsv4", own: "ipv4" },
    { family: "IPv6", vip: LOW6, database: "ahostsv6", own: "ipv6" },
  ] as const)("$family", ({ vip, database, own }) => {
    test("in what the host's name resolves to", async ({ lab }) => {
      const group = await Group.prepare(lab, { vip, size: 1 });
      const a = group.host("a");
      await a.writeFile("/etc/nsswitch.conf", "hosts: myhostname\n");
      const resolved = async () => (await a.run(["getent", database, a.name])).match(/^\S+/gm);
      await a.run(`ip address add dev eth0 ${hostRoute(vip)}`);
      expect(await resolved()).toContain(vip);
      await a.run(`ip address del dev eth0 ${hostRoute(vip)}`);

      await group.form();
      // Past an extension of the fence, which could undo the deprecation.
      await sleep(1500);
      const answers = await resolved();
      expect(answers?.[0]).toBe(a[own]);
      expect(answers).not.toContain(vip);
    });

    test("as the source of an outgoing connection", async ({ lab }) => {
      const group = await Group.prepare(lab, { vip, size: 1 });
      const a = group.host("a");
      // Where no subnet decides, IPv4 takes the link's first address. IPv6 takes the nearest, and the VIP is nearer.
      const peer = own === "ipv4" ? "198.18.9.1" : lab.gateway.ipv6;
      await Promise.all([serveHttp(lab.gateway, 80), lab.gateway.run("ip address add dev lo 198.18.9.1/32")]);
      const source = async () => {
        await readdress(a, group.daemon(a));
        await sleep(1500);
        await a.run("ip route replace 198.18.9.1 dev eth0");
        return a.run(["curl", "--silent", "--write-out", "%{local_ip}", `http://${bracketed(peer)}/`]);
      };
      await group.form();
      expect(await source()).toBe(a[own]);
      expect(await a.holds(vip)).toBe(true);

      await group.daemon(a).stop();
      await a.run(`ip address add dev eth0 ${hostRoute(vip)}`);
      expect(await source()).toBe(vip);
    });
  });

  test("in the certificate that kubeadm makes, also after the node's address is applied again", async ({ lab }) => {
    const { group, holder, client: control } = await Group.start(lab, { vip: LOW4, size: 1 });
    expect(await kubeadmSans(lab, holder)).toEqual([holder.ipv4]);
    await readdress(holder, group.daemon(holder));
    await sleep(1000);
    await group.heldBy(holder);
    expect(await kubeadmSans(lab, holder)).toEqual([holder.ipv4]);

    await control.run("ip address add 198.18.0.6/32 dev eth0");
    await readdress(control);
    expect(await kubeadmSans(lab, control)).toEqual(["198.18.0.6"]);
  });

  test("on a link with no address of its own, unless that is allowed", async ({ lab }) => {
    const a = await lab.host("a", { addresses: [] });
    const args = ["run", "--vip", VIP4, "--interface", "eth0"];
    const careful = a.buoy(args);
    await careful.reaches("blocked");
    await sleep(1500);
    expect(await a.holds(VIP4)).toBe(false);
    expect(careful.output()).toContain("--allow-unnumbered");
    await careful.stop();
    await a.buoy([...args, "--allow-unnumbered"]).reaches("holding");
    expect(await lab.gateway.whoAnswers(VIP4)).toEqual([a.mac]);
  });
});

describe.concurrent("the choice of link", () => {
  test.for([
    { rule: "on the VIP's subnet", vip: "198.19.0.100", link: "eth1" },
    { rule: "of the default route", vip: "203.0.113.9", link: "eth0" },
  ])("is the one $rule", async ({ vip, link }, { lab }) => {
    const a = await lab.host("a", { management: true });
    await a.buoy(["run", "--vip", vip]).reaches("holding");
    expect((await a.addresses()).filter(({ address }) => address === vip)).toMatchObject([{ link }]);
  });

  test("lists the candidates for a wrong name, or when nothing points to one", async ({ bareLab }) => {
    const a = await bareLab.host("a", { management: true });
    const candidates = /eth0 \(198\.18\.0\.11\/24.*eth1 \(198\.19\.0\.11\/24\)/;
    await expectRefusal(a, [["run", "--vip", VIP4, "--interface", "ens3"]], 2, candidates);
    await expectRefusal(a, [["run", "--vip", "203.0.113.9"]], 2, candidates);
  });
});

describe.concurrent("an address that is there at start", () => {
  describe.each(FAMILIES)("$family", ({ vip }) => {
    test("a leftover that nobody else holds is adopted without a gap, and fenced", async ({ lab }) => {
      const group = await Group.prepare(lab, { vip, size: 1 });
      const a = group.host("a");
      await a.run(`ip address add dev eth0 ${hostRoute(vip)}`);
      await group.form();
      expect(await group.status(a)).toMatchObject({ reason: "inherited", warnings: [] });
      expect(group.story(0)).toEqual(["a"]);
      await group.daemon(a).kill();
      await until(() => group.holders.current().length === 0);
    });

    test("a leftover that a member holds is removed", async ({ lab }) => {
      const group = await Group.prepare(lab, { vip, size: 2 });
      const [a, b] = [group.host("a"), group.host("b")];
      await group.run(a).reaches("holding");
      const held = now();
      await b.run(`ip address add dev eth0 ${hostRoute(vip)}`);
      group.run(b, ["--renew-deadline", "60"]);
      expect(await group.agreement()).toBe(a);
      await until(() => group.holders.current().join() === "a");
      expect(group.story(held).filter((holders) => !holders.includes("a"))).toEqual([]);
    });

    test("the node's own address, or one added by hand, is refused and left alone", async ({ lab }) => {
      const a = await lab.host("a");
      await expectRefusal(a, [["run", "--vip", vip === VIP4 ? a.ipv4 : a.ipv6]], 2, "leaves it alone");
      await a.run(`ip address add dev eth0 ${vip === VIP4 ? `${vip}/24` : `${vip}/64 nodad`}`);
      await expectRefusal(a, [["run", "--vip", vip]], 2, "configured by hand");
    });
  });

  test("keepalived's is refused while it runs, and adopted once it is killed", async ({ lab }) => {
    const group = await Group.prepare(lab, { size: 1 });
    const a = group.host("a");
    const instance = ["interface eth0", "virtual_router_id 51", "advert_int 0.1", "version 3"];
    await a.writeFile(
      "/run/keepalived.conf",
      ["vrrp_instance lab {", ...instance, "virtual_ipaddress {", VIP4, "}", "}", ""].join("\n"),
    );
    const pidFiles = ["--pid=/run/keepalived.pid", "--vrrp_pid=/run/vrrp.pid"];
    const keepalived = a.spawn([
      "keepalived",
      "-n",
      "-l",
      "--no-syslog",
      "--vrrp",
      "-f",
      "/run/keepalived.conf",
      ...pidFiles,
    ]);
    await until(() => group.holders.current().includes("a"));
    await expectRefusal(a, [["run", "--vip", VIP4]], 2, /keepalived \(process \d+\) is still running/);

    // The parent would restart its child, and the child would clean up after its parent.
    keepalived.freeze();
    await a.run("kill -KILL $(cat /run/vrrp.pid)");
    await keepalived.kill();
    await group.form();
    expect((await group.status(a)).reason).toBe("inherited");
    expect(group.story(0)).toEqual(["a"]);
  });
});

describe.concurrent("a start that cannot work changes nothing", () => {
  const run = ["run", "--vip", VIP4];

  test("without a capability", async ({ lab }) => {
    const a = await lab.host("a");
    await expectRefusal(a, [run, { capabilities: ["net_raw"] }], 1, "capability NET_ADMIN");
    await expectRefusal(a, [run, { capabilities: ["net_admin"] }], 1, "capability NET_RAW");
    await expectRefusal(a, [run, { user: "nobody" }], 1, /NET_ADMIN.*NET_RAW/);
    await a.buoy(run, { user: "nobody", capabilities: ["net_admin", "net_raw"] }).reaches("holding");
  });

  test("with a bad setting, which is named with its source", async ({ lab }) => {
    const a = await lab.host("a");
    // A daemon that got as far as adopting this would give it a lifetime.
    await a.run(`ip address add dev eth0 ${hostRoute(VIP4)}`);
    await expectRefusal(a, [run, { env: { BUOY_DEAD_AFTER: "soon" } }], 2, "BUOY_DEAD_AFTER");
    await expectRefusal(a, [[...run, "--preferense", "5"]], 2, /did you mean.*--preference/i);
    await expectRefusal(a, [[...run, "--key-file", "/run/none"]], 2, "/run/none");
    await expectRefusal(a, [["run", "--vip", lab.gateway.ipv4]], 2, "this host's gateway");
  });

  test("beside a daemon that serves the same address", async ({ lab }) => {
    const { group, holder } = await Group.start(lab, { size: 1 });
    const twin = holder.buoy([...run, "--vip", VIP6, "--node-name", "twin"]);
    await until(() => !twin.running);
    expect(await twin.child.ended).toMatchObject(outcome(2, `already serves ${VIP4}`));
    expect(group.story()).toEqual(names(holder));
  });

  test("nor does --dry-run, which gives the plan and needs no rights", async ({ lab }) => {
    const a = await lab.host("a");
    await a.run(`ip address add dev eth0 ${hostRoute(VIP4)}`);
    const [before, cable] = await Promise.all([a.addresses(), a.capture()]);
    for (const user of ["root", "nobody"] as const) {
      const plan = await a.cli([...run, "--vip", VIP6, "--dry-run"], { user });
      expect(plan).toMatchObject(outcome(0, `node a shares ${VIP4} and ${VIP6} on eth0`));
      expect(plan.stdout).toContain(`${VIP4}/32 was left on eth0`);
    }
    expect(await a.addresses()).toEqual(before);
    expect([...cable.frames({ kind: "hello" }), ...cable.frames({ target: VIP4 })]).toEqual([]);
  });
});
