// The web page in each mode, with a real browser.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { confirmed, openEtcd } from "../etcd-lab.ts";
import { type Buoy, type Host, type Lab, until, VIP4 } from "../lib/index.ts";
import { openLab } from "../lib/vitest.ts";
import { PORT as MESH_PORT, VIP as MESH_VIP, seesWell, Tunnels } from "../mesh-lab.ts";
import { openRack, PEERING, PORT, ROUTED, TOR } from "../rack.ts";
import { PAGE, type Visit, visit, WEB } from "../web-lab.ts";

const PATIENCE = { timeout: 30_000, interval: 100 };
const RUN = ["run", "--vip", VIP4, "--dead-after", "1s"];

async function served(daemon: Buoy): Promise<Buoy> {
  await expect.poll(() => daemon.output(), PATIENCE).toContain("the web page");
  return daemon;
}

const open = async (lab: Lab, daemon: Buoy): Promise<Visit> => visit(lab, (await served(daemon)).host);
const shows = ({ texts }: Visit, selector: string, text: string) =>
  expect.poll(async () => (await texts(selector))[0], PATIENCE).toContain(text);
const code = (host: Host, ...args: string[]) =>
  host.run(["curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}", ...args]);

test("without --web there is no page, no port and no thread for it", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const [plain, asked] = [a.buoy([...RUN, "--listen", ":2112"]), await served(b.buoy([...RUN, ...WEB]))];
  await until(() => plain.state() === "holding" || plain.state() === "standby");
  expect((await a.run("ss -Htln")).trim().split("\n")).toEqual([expect.stringContaining(":2112")]);
  for (const path of ["", "view.json", "page.js"]) expect(await code(b, `http://${a.ipv4}:2112/${path}`)).toBe("404");
  expect(readdirSync(`/proc/${asked.pid}/task`).length).toBeGreaterThan(readdirSync(`/proc/${plain.pid}/task`).length);
});

test("on loopback another site's name gets nothing, and on the network buoy warns", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  await served(a.buoy([...RUN, ...WEB]));
  const rebound = await visit(lab, a, "http://site.test:2180/", ["--host-resolver-rules=MAP site.test 127.0.0.1"]);
  expect(await rebound.texts("body")).toEqual([expect.stringContaining("as localhost or by an IP address")]);
  expect(await rebound.page.evaluate("fetch('/view.json').then((reply) => reply.status)")).toBe(421);
  expect(await code(a, "http://localhost:2180/view.json")).toBe("200");

  const exposed = await served(b.buoy([...RUN, "--web", ":2180"]));
  expect(exposed.log()).toContainEqual(
    expect.objectContaining({ level: "warn", message: expect.stringContaining("anyone who can reach it") }),
  );
  expect(await code(a, "--header", "Host: b.example", `http://${b.ipv4}:2180/`)).toBe("200");
  expect(await code(b, "--header", "Host: site.test", PAGE)).toBe("421");
});

test("a port in use costs only the page", async () => {
  const lab = await openLab();
  const a = await lab.host("a");
  await a.listen(2180);
  const daemon = await served(a.buoy([...RUN, ...WEB]));
  expect(daemon.output()).toContain("cannot serve the web page on 127.0.0.1:2180 (EADDRINUSE)");
  await daemon.reaches("holding");
  expect(await daemon.stop()).toBe(0);
});

test("the page says when the daemon is frozen or gone, and goes on by itself", async () => {
  const lab = await openLab();
  const a = await lab.host("a");
  const daemon = a.buoy([...RUN, ...WEB]);
  const seen = await open(lab, daemon);
  await shows(seen, "#timeline li", "nobody→ a it was free");
  daemon.freeze();
  await shows(seen, "#lost", "Lost the daemon: it does not answer. What is below is as of");
  await seen.picture("lost");
  daemon.thaw();
  await shows(seen, "#contact", "live");
  await daemon.kill();
  await shows(seen, "#contact", "no contact");
  a.buoy([...RUN, ...WEB]);
  await shows(seen, "#contact", "live");
  expect(await seen.page.isVisible("#lost")).toBe(false);
});

test("etcd: a planned move", async () => {
  const { lab, a, b, start, startEtcd } = await openEtcd(1);
  await startEtcd();
  await confirmed(start(a));
  const seen = await open(lab, start(b, ...WEB));
  await shows(seen, "#addresses tbody tr", "VIP on the link a b");
  expect(await b.cli(["drain", "a"])).toMatchObject({ status: 0 });
  await shows(seen, "#timeline li", "a→ b a was drained");
  await shows(seen, "#nodes tbody tr", "a drained 0");
});

test("VRRP: a master that is outranked, resigns or dies", async () => {
  const lab = await openLab();
  const [a, b] = await lab.hosts("a", "b");
  const flags = (priority: number) => `run --vip ${VIP4} --vrrp-id 51 --vrrp-priority ${priority}`.split(" ");
  const seen = await open(lab, b.buoy([...flags(100), ...WEB]));
  await shows(seen, "#addresses tbody tr", "VIP by VRRP, instance ipv4-51 b");
  const outranked = `b→ ${a.ipv4} its priority of 150 beats the 100 of b`;
  const first = a.buoy(flags(150));
  await shows(seen, "#timeline li", outranked);
  await first.stop();
  await shows(seen, "#timeline li", `${a.ipv4}→ b ${a.ipv4} resigned`);
  const second = a.buoy(flags(150));
  await shows(seen, "#timeline li", outranked);
  await second.reaches("holding");
  await a.powerOff();
  await shows(seen, "#timeline li", `${a.ipv4}→ b ${a.ipv4} stopped advertising`);
});

test("a mesh: a worker leaves a dead server", async () => {
  const lab = await openLab();
  const [a, b, worker] = await lab.hosts("a", "b", "worker");
  const mesh = await Tunnels.create([a, b, worker]);
  await Promise.all([a, b].map((host) => host.listen(MESH_PORT)));
  await Promise.all([a, b].map((host) => host.buoy(mesh.command([a, b])).reaches("holding")));
  const daemon = worker.buoy([...mesh.command([a, b]), ...WEB]);
  await seesWell(daemon, [mesh.address(a), mesh.address(b)]);
  const seen = await open(lab, daemon);
  const first = await until(() => mesh.listed(worker));
  const [from, to] = [first, first === a ? b : a].map((host) => mesh.address(host));
  await shows(seen, "#addresses tbody tr", `${MESH_VIP} VIP on the mesh ${from}`);
  await first.powerOff();
  await shows(seen, "#timeline li", `${from}→ ${to} `);
  expect((await seen.texts("#timeline li"))[0]).toMatch(/failed its check|stopped answering/);
  await expect.poll(() => seen.texts("#nodes tbody tr"), PATIENCE).toContain(`${from} unwell 0`);
});

test("BGP: the session, and a route that is withdrawn", async () => {
  const { lab, nodes, serve, rack } = await openRack();
  const [a] = nodes;
  const server = await serve(a);
  const seen = await open(lab, a.buoy(["run", "--vip", ROUTED[4], "--port", `${PORT}`, ...PEERING, ...WEB]));
  await shows(seen, "#peers tbody tr", `${TOR} AS 64512 established`);
  await shows(seen, "#timeline li", "nobody→ a this node is well, and advertises it");
  await server.kill();
  await shows(seen, "#timeline li", "a→ nobody");
  expect((await seen.texts("#timeline li"))[0]).toContain("fails its check");
  await rack.router.kill();
  await shows(seen, "#peers tbody tr", "Fix:");
  await seen.picture("bgp");
  expect(seen.faults).toEqual([]);
});
