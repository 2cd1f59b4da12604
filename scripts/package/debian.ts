// nft, and the libraries that it and Node need, from Debian's signed archive. It takes no root and runs none of them.
import { cpSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { OperatorError } from "../../src/base/errors.ts";
import { findProgram } from "../../src/demo/programs.ts";
import { type Architecture, CACHE, put, run } from "./shared.ts";

const PACKAGES = ["nftables", "netbase", "libstdc++6", "libatomic1"];
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";
const KEPT =
  /^(usr\/lib(64|\/\w+-linux-gnu)?\/[^/]+\.so[.\d]*|usr\/sbin\/nft|usr\/share\/doc\/[^/]+\/copyright|etc\/(protocols|services))$/;

/** The mirrors that this machine uses for Debian itself. */
function sources(): string {
  const format = `deb [signed-by=${KEYRING}] $(REPO_URI) $(RELEASE) main`;
  const lines = findProgram("apt-get") && run("apt-get", ["indextargets", "--format", format, "Origin: Debian"]);
  if (!lines)
    throw new OperatorError("the image's libraries are Debian's, and apt knows no Debian archive here", {
      fix: "On Debian, run: apt-get update. On any other system, build the Dockerfile.",
    });
  return [...new Set(lines.split("\n"))].join("\n");
}

/** Fetches what an empty system would need into `folder`. The machine's own apt is left as it is. */
function download(folder: string, arch: Architecture): void {
  const state = join(CACHE, `apt-${arch}`);
  for (const parent of [join(state, "lists"), folder]) mkdirSync(join(parent, "partial"), { recursive: true });
  put(join(folder, "sources.list"), sources());
  put(join(folder, "apt.conf"), "#clear APT::Update;\n#clear APT::Architectures;\n#clear DPkg;\n");
  const options = Object.entries({
    "APT::Architecture": arch,
    "APT::Architectures::": arch,
    "APT::Update::Error-Mode": "any",
    "Acquire::Languages": "none",
    "Dir::Etc::SourceList": join(folder, "sources.list"),
    "Dir::Etc::SourceParts": "/dev/null",
    "Dir::State": state,
    "Dir::State::status": "/dev/null",
    "Dir::Cache": state,
    "Dir::Cache::archives": folder,
    "Debug::NoLocking": "true",
  }).map(([name, value]) => `-o${name}=${value}`);
  const common = ["-qq", "-c", join(folder, "apt.conf"), ...options];
  run("apt-get", [...common, "update"]);
  run("apt-get", [...common, "install", "--download-only", "--no-install-recommends", ...PACKAGES]);
}

/** Returns whether the package had anything to give but its licence. */
function unpack(deb: string, root: string): boolean {
  const folder = `${deb}.files`;
  run("dpkg-deb", ["--extract", deb, folder]);
  // Node's own recursion would follow links.
  const paths = run("find", [".", "!", "-type", "d", "-printf", "%P\\n"], folder).split("\n");
  const kept = paths
    .map((path) => ({ path, target: path.replace(/^lib/, "usr/lib") }))
    .filter(({ target }) => KEPT.test(target));
  for (const { path, target } of kept) {
    if (lstatSync(join(root, target), { throwIfNoEntry: false })) continue;
    mkdirSync(dirname(join(root, target)), { recursive: true });
    cpSync(join(folder, path), join(root, target), { verbatimSymlinks: true });
  }
  return kept.some(({ path }) => !path.endsWith("/copyright"));
}

export function addDebian(root: string, arch: Architecture): void {
  const folder = mkdtempSync(join(tmpdir(), "buoy-debs-"));
  try {
    download(folder, arch);
    for (const name of readdirSync(folder).filter((each) => each.endsWith(".deb"))) {
      const deb = join(folder, name);
      // Scanners of vulnerabilities look here, and in os-release.
      const record = join(root, "var/lib/dpkg/status.d", name.replace(/_.*/, ""));
      if (unpack(deb, root)) put(record, run("dpkg-deb", ["--field", deb]));
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  for (const name of readdirSync(join(root, "usr")).filter((each) => each.startsWith("lib")))
    symlinkSync(`usr/${name}`, join(root, name));
  put(join(root, "etc/os-release"), readFileSync("/etc/os-release"));
  put(join(root, "etc/passwd"), "root:x:0:0::/root:/nonexistent\nnobody:x:65534:65534::/nonexistent:/nonexistent\n");
  put(join(root, "etc/group"), "root:x:0:\nnogroup:x:65534:\n");
  // Without it, DNS comes before the hosts file, and so before a pod's hostAliases.
  put(join(root, "etc/nsswitch.conf"), "hosts: files dns\n");
}
