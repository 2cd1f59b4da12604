// A qemu guest on the lab's link, for what the machine's own kernel may lack. It runs from memory, and has no disk.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { Child, Lab } from "../lab/lib/index.ts";
import { until } from "../lab/lib/index.ts";
import { PROJECT } from "../lab/lib/project.ts";

const FOLDER = join(process.env.BUOY_TOOLS ?? join(PROJECT, ".tools"), "vm");
/** Emulation on a busy machine is slow. */
export const PATIENCE_MS = 180_000;

const INIT = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t devtmpfs dev /dev
for module in $(cat /modules/order); do insmod /modules/$module.ko; done
ip link set lo up
stty -echo
echo; echo booted
while read -r line; do eval "$line" </dev/null; printf "\\nstatus $?\\n"; done`;

const PACK = `
root=$1/guest; mkdir -p "$root"/bin "$root"/proc "$root"/dev "$root"/run "$root"/buoy/node_modules; cd "$root"
cp "$VM/busybox" "$NODE" "$(command -v wg)" "$(command -v nft)" bin/; cp -r "$VM/modules" .
cp -r "$PROJECT/dist" "$PROJECT/package.json" buoy/
cp -rL "$PROJECT"/node_modules/koffi "$PROJECT"/node_modules/@koromix buoy/node_modules/
for library in $(ldd bin/node bin/wg bin/nft | grep -o '/[^ ]*\\.so[^ ]*' | sort -u); do cp -L --parents "$library" .; done
printf '%s\\n' "$INIT" >init; chmod +x init
find . | "$VM/busybox" cpio -o -H newc >../initramfs 2>/dev/null`;

export class Guest {
  readonly #console: Child;

  private constructor(child: Child) {
    this.#console = child;
  }

  static async boot(lab: Lab, mac: string): Promise<Guest> {
    execFileSync(join(PROJECT, "test/vm/prepare"), [FOLDER], { stdio: "inherit" });
    const env = { ...process.env, VM: FOLDER, NODE: process.execPath, PROJECT, INIT };
    execFileSync("sh", ["-ec", PACK, "pack", lab.folder], { env, stdio: "inherit" });
    const { namespace } = lab.switch;
    await namespace.run(["sh", "-ec", "ip tuntap add guest0 mode tap; ip link set guest0 master lan up"]);
    const root = join(FOLDER, "root");
    const child = namespace.spawn([
      "env",
      `LD_LIBRARY_PATH=${root}/usr/lib/x86_64-linux-gnu:${root}/lib/x86_64-linux-gnu`,
      `${root}/usr/bin/qemu-system-x86_64`,
      ..."-accel tcg -cpu max -smp 1 -m 1024 -nodefaults -display none -serial stdio -no-reboot".split(" "),
      ...["-L", `${root}/usr/share/qemu`, "-L", `${root}/usr/share/seabios`],
      ...["-kernel", join(FOLDER, "vmlinuz"), "-initrd", join(lab.folder, "initramfs")],
      ...["-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off"],
      ...["-netdev", "tap,id=lan,ifname=guest0,script=no,downscript=no"],
      ...["-device", `virtio-net-pci,netdev=lan,romfile=,mac=${mac}`],
    ]);
    await child.next(/^booted/);
    return new Guest(child);
  }

  /** Runs one line of shell, which must succeed, and returns what it printed. */
  async run(line: string): Promise<string> {
    const start = this.#console.lines.length;
    this.#console.write(`${line}\n`);
    const printed = (): string[] => this.#console.lines.slice(start).map(({ text }) => text.trimEnd());
    await until(() => printed().some((text) => /^status \d+$/.test(text)), { what: line, withinMs: PATIENCE_MS });
    const output = printed().slice(0, -1).join("\n").trim();
    if (printed().at(-1) !== "status 0") throw new Error(`the guest's \`${line}\` failed: ${output}`);
    return output;
  }
}
