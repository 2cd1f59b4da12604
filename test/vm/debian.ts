// A whole Debian host in qemu, on the lab's link: systemd, sshd, Python and containerd, and no Node.js.
// What it writes to its disk goes with the lab.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFailed } from "vitest";
import { type Host, type Lab, until } from "../lab/lib/index.ts";
import { PROJECT } from "../lab/lib/project.ts";
import { PATIENCE_MS } from "./guest.ts";

const TOOLS = process.env.BUOY_TOOLS ?? join(PROJECT, ".tools");
export const DEBIAN = join(TOOLS, "vm-debian");
export const SLOWLY = { withinMs: PATIENCE_MS, everyMs: 1000 };

interface Plan {
  /** The guest takes this host's name, MAC and IPv4 address, and the host is switched off. */
  readonly standIn: Host;
  /** Where commands come from, over SSH. */
  readonly operator: Host;
  /** Names in the guest's /mnt, and the files here that they are copies of. */
  readonly files?: Readonly<Record<string, string>>;
}

export class Debian {
  readonly name: string;
  /** Has the guest under its name. */
  readonly sshConfig: string;
  readonly #operator: Host;

  private constructor(name: string, sshConfig: string, operator: Host) {
    this.name = name;
    this.sshConfig = sshConfig;
    this.#operator = operator;
  }

  static prepare(): void {
    execFileSync(join(PROJECT, "test/vm/prepare"), [join(TOOLS, "vm")], { stdio: "inherit" });
    execFileSync(join(PROJECT, "test/vm/prepare-debian"), [DEBIAN], { stdio: "inherit" });
  }

  static async boot(lab: Lab, { standIn, operator, files = {} }: Plan): Promise<Debian> {
    Debian.prepare();
    const { name, ipv4, mac } = standIn;
    const folder = join(lab.folder, name);
    const [share, key, sshConfig] = ["share", "key", "ssh_config"].map((file) => join(folder, file));
    mkdirSync(share, { recursive: true });
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
    for (const [target, source] of Object.entries({ ...files, key: `${key}.pub` }))
      copyFileSync(source, join(share, target));
    const boot = [
      `echo ${name} | tee /etc/hostname >/proc/sys/kernel/hostname`,
      "echo 127.0.0.1 localhost >/etc/hosts",
      "install -D -m 600 /mnt/key /root/.ssh/authorized_keys",
      `ip address add ${ipv4}/24 dev eth0`,
      "ip link set eth0 up",
      `ip route add default via ${operator.ipv4}`,
    ];
    writeFileSync(join(share, "boot"), boot.join("\n"));
    execFileSync("/sbin/mke2fs", ["-q", "-t", "ext4", "-d", share, `${share}.disk`, "1G"]);
    const ssh = [
      ...[`Host ${name}`, `HostName ${ipv4}`, "User root", `IdentityFile ${key}`, "BatchMode yes", "LogLevel ERROR"],
      ...["StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "ConnectTimeout 30", "ServerAliveInterval 10"],
      // A starved guest may be silent for minutes.
      ...["ServerAliveCountMax 30", "ControlMaster auto", `ControlPath ${folder}/ssh`, "ControlPersist 600"],
    ];
    writeFileSync(sshConfig, ssh.join("\n"));

    await standIn.powerOff();
    const { namespace } = lab.switch;
    await namespace.run(["sh", "-ec", "ip tuntap add guest0 mode tap; ip link set guest0 master lan up"]);
    const root = join(TOOLS, "vm/root");
    const qemu = namespace.spawn([
      ...["env", `TMPDIR=${folder}`, `LD_LIBRARY_PATH=${root}/usr/lib/x86_64-linux-gnu:${root}/lib/x86_64-linux-gnu`],
      `${root}/usr/bin/qemu-system-x86_64`,
      // A processor without AVX is emulated faster.
      ..."-accel tcg -cpu Westmere -smp 1 -m 2048 -nodefaults -display none -serial stdio".split(" "),
      ...["-L", `${root}/usr/share/qemu`, "-L", `${root}/usr/share/seabios`],
      ...["-kernel", join(DEBIAN, "vmlinuz"), "-initrd", join(DEBIAN, "initramfs")],
      ...["-append", "console=ttyS0 quiet rw mitigations=off net.ifnames=0"],
      ...[join(DEBIAN, "disk"), `${share}.disk`].flatMap((disk) => [
        "-drive",
        `file=${disk},if=virtio,format=raw,snapshot=on`,
      ]),
      ...["-netdev", "tap,id=lan,ifname=guest0,script=no,downscript=no"],
      ...["-device", `virtio-net-pci,netdev=lan,romfile=,mac=${mac}`],
    ]);
    onTestFailed(() => console.error(qemu.output().slice(-3000)));
    const guest = new Debian(name, sshConfig, operator);
    await until(() => guest.run("systemctl is-active multi-user.target"), { ...SLOWLY, what: "the guest to boot" });
    return guest;
  }

  /** Runs shell commands, which must succeed, and returns what they printed. */
  async run(script: string, input?: string): Promise<string> {
    const command = ["ssh", "-F", this.sshConfig, this.name, `set -e; ${script}`] as const;
    return (await this.#operator.run(command, { input })).trim();
  }

  async writeFile(path: string, content: string): Promise<void> {
    await this.run(`cat >/tmp/new; install -D -m 644 /tmp/new ${path}; rm /tmp/new`, content);
  }
}
