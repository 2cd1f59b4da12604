// The Ansible role, over SSH, on a host with systemd and the kernel's WireGuard and without Node.js.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type Host, type Lab, until, VIP4 } from "../lab/lib/index.ts";
import { makePackage } from "../lab/lib/packages.ts";
import { PROJECT } from "../lab/lib/project.ts";
import { openLab } from "../lab/lib/vitest.ts";
import { PORT, Tunnels, VIP, VIP_6 } from "../lab/mesh-lab.ts";
import { Debian, SLOWLY } from "./debian.ts";

const KEY = "a-key-that-nobody-may-see";
/** Everything that an installation could leave, but for the journal and what Python and systemd keep for themselves. */
const CENSUS = `find / -xdev \\( -path /var/log -o -path /var/lib/systemd -o -name __pycache__ -o -name 'systemd-private-*' \\) -prune -o -print | sort
  ip -br address; ip route show table all; ip -6 route show table all; ip rule; nft list ruleset; wg show wg0 allowed-ips
  systemctl list-units --all --no-legend 'buoy*'; grep -lx node /proc/[0-9]*/comm || true`;

function controller(lab: Lab, host: Host, guest: Debian, tarball: string) {
  async function play(
    variables: object,
    ...flags: string[]
  ): Promise<{ changed: number; failed: number; output: string }> {
    const inventory = join(lab.folder, "inventory.json");
    const connection = { ansible_ssh_args: `-F ${guest.sshConfig}`, ansible_python_interpreter: "/usr/bin/python3" };
    const hosts = { worker: { ...connection, ansible_user: "root", buoy_tarball: tarball, ...variables } };
    writeFileSync(inventory, JSON.stringify({ buoy: { hosts } }));
    const env = {
      HOME: lab.folder,
      LC_ALL: "C.UTF-8",
      ANSIBLE_PIPELINING: "1",
      ANSIBLE_TIMEOUT: "120",
      ANSIBLE_REMOTE_TEMP: "/run/ansible",
    };
    const command = [
      "ansible-playbook",
      "--diff",
      "-i",
      inventory,
      join(PROJECT, "ansible/site.yml"),
      ...flags,
    ] as const;
    const { stdout, stderr } = await host.attempt(command, { env });
    const [, changed, failed] = /^worker +: .*changed=(\d+) +unreachable=0 +failed=(\d+)/m.exec(stdout) ?? [];
    if (changed === undefined) throw new Error(stdout + stderr);
    expect(stdout + stderr).not.toContain(KEY);
    return { changed: Number(changed), failed: Number(failed), output: stdout + stderr };
  }
  async function changes(variables: object, ...flags: string[]): Promise<number> {
    const { changed, failed, output } = await play(variables, ...flags);
    expect(failed, output).toBe(0);
    return changed;
  }
  return { play, changes };
}

test("the role installs buoy, changes nothing the second time, and leaves nothing behind", {
  timeout: 45 * 60_000,
}, async () => {
  Debian.prepare();
  const lab = await openLab();
  const [a, b, standIn] = await lab.hosts("a", "b", "worker");
  const mesh = await Tunnels.create([a, b, standIn]);
  const tunnel = (await standIn.run("cat /run/wg0.conf")).replace(
    "[Interface]",
    "[Interface]\nAddress = 10.77.0.3/32, fd77::3/128",
  );
  const tarball = await makePackage("tarball", lab.folder);
  const guest = await Debian.boot(lab, { standIn, operator: a });
  await guest.writeFile("/etc/wireguard/wg0.conf", tunnel);
  await guest.run("systemctl enable --now wg-quick@wg0");
  for (const host of [a, b]) {
    await host.listen(PORT);
    host.buoy([...mesh.command([a, b], `${VIP},${VIP_6}`), "--dead-after", "5s"]);
  }

  const { play, changes } = controller(lab, a, guest, tarball);
  const census = async (): Promise<string[]> => (await guest.run(CENSUS)).split("\n");
  const started = () => guest.run("systemctl show --value --property InvocationID buoy");
  const reachesVip = () =>
    until(() => guest.run(`for vip in ${VIP} ${VIP_6}; do : 3<>/dev/tcp/$vip/${PORT}; done; echo yes`), SLOWLY);
  const onMesh = {
    buoy_settings: {
      vip: [VIP, VIP_6],
      port: PORT,
      servers: [a, b].map((host) => mesh.address(host)),
      "dead-after": "5s",
    },
    buoy_after: ["wg-quick@wg0.service"],
  };
  const before = await census();

  expect(await changes(onMesh, "--check")).toBeGreaterThan(0);
  expect(await census()).toEqual(before);

  expect(await changes(onMesh)).toBeGreaterThan(0);
  await reachesVip();
  expect(await guest.run("ip route show proto 176; ip -6 route show proto 176")).toMatch(
    new RegExp(`${VIP}[^]*${VIP_6}`),
  );
  const first = await started();
  expect(await changes(onMesh)).toBe(0);

  const mistaken = await play({ buoy_settings: { ...onMesh.buoy_settings, dead_after: "1s" } });
  expect(mistaken).toMatchObject({ changed: 0, failed: 1, output: expect.stringContaining("Did you mean dead-after") });
  expect(await started()).toBe(first);

  await guest.run("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot");
  await until(async () => !["", first].includes(await started()), SLOWLY);
  await reachesVip();

  // Another release, and an address on the link in place of the mesh's.
  const next = join(lab.folder, "next");
  mkdirSync(next);
  execFileSync(
    "sh",
    [
      "-ec",
      'tar -xzf "$0"; for top in buoy-*; do : >$top/next; done; tar -I "gzip -1" -cf next.tar.gz buoy-*',
      tarball,
    ],
    { cwd: next },
  );
  const onLink = { buoy_tarball: join(next, "*.tar.gz"), buoy_settings: { vip: VIP4 }, buoy_key: KEY };
  expect(await changes(onLink)).toBeGreaterThan(0);
  await until(async () => (await b.whoAnswers(VIP4)).includes(standIn.mac), SLOWLY);
  expect(
    await guest.run("for release in /opt/buoy/*/; do ls $release/next; done | wc -l; ls -d /opt/buoy/*/ | wc -l"),
  ).toBe("1\n1");
  expect(await guest.run("stat -c %a /etc/buoy/key")).toBe("600");
  expect(await guest.run("wg show wg0 allowed-ips; ip route; ip -6 route")).not.toMatch(new RegExp(`${VIP}|${VIP_6}`));

  await changes({ ...onMesh, buoy_tarball: onLink.buoy_tarball });
  await reachesVip();
  expect(await changes({ buoy_state: "absent" })).toBeGreaterThan(0);
  expect(await census()).toEqual(before);
  expect(await changes({ buoy_state: "absent" })).toBe(0);
});

test("a daemon that does not start fails the play with its log", {
  timeout: 30 * 60_000,
}, async () => {
  Debian.prepare();
  const lab = await openLab();
  const [operator, standIn] = await lab.hosts("a", "worker");
  const tarball = await makePackage("tarball", lab.folder);
  const guest = await Debian.boot(lab, { standIn, operator });
  const { play } = controller(lab, operator, guest, tarball);

  const failure = await play({ buoy_settings: { vip: VIP4, interface: "eth9" } });
  expect(failure).toMatchObject({ failed: 1, output: expect.stringMatching(/buoy does not start.*eth9/s) });
});
