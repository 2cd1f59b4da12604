// The Node.js that the tarball and the image carry.
import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, OperatorError, UsageError } from "../../src/base/errors.ts";
import { sha256 } from "./archive.ts";
import { type Architecture, CACHE, CPU, PROJECT, put, run, say } from "./shared.ts";

const ELF_MACHINES: Readonly<Record<number, Architecture>> = { 62: "amd64", 183: "arm64" };
/** From the program's own folder: in the makers' releases, and in packages made of them. */
const LICENCES = ["../LICENSE", "../share/doc/node/LICENSE", "../share/doc/nodejs/copyright"];
/** A build that is linked to one of these leaves a part of Node behind on this machine. */
const SHARED_PARTS = /\0(lib(?:node|uv|ssl|icuuc|c\.musl-\w+)\.so[.\d]*)\0/;

/** Refuses a file that would not run on another machine. */
export function architectureOf(file: string): Architecture {
  const fix = "Give bin/node of one of the makers' releases for Linux, or leave --node out.";
  if (!existsSync(file)) throw new UsageError(`--node: ${file} does not exist`, { fix });
  const bytes = contentOf(file);
  const arch =
    bytes.length > 64 && bytes.toString("latin1", 0, 4) === "\x7fELF" && ELF_MACHINES[bytes.readUInt16LE(18)];
  if (!arch || (!bytes.includes("NODE_OPTIONS") && !bytes.includes("libnode.so")))
    throw new UsageError(`--node: ${file} is not Node.js for Linux on amd64 or arm64`, { fix });
  const [, library] = SHARED_PARTS.exec(bytes.toString("latin1")) ?? [];
  if (library) throw new UsageError(`--node: ${file} needs ${library}, which other machines lack`, { fix });
  return arch;
}

function contentOf(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new UsageError(`--node: cannot read ${file}: ${messageOf(error)}`, { fix: "Name the program itself." });
  }
}

/** The version and the address are those that scripts/test uses. */
function setting(name: string): string {
  return run("bash", ["-c", `source scripts/lib/setup.sh; printf %s "$${name}"`], PROJECT);
}

/** Returns the path of the program. */
function fetchRelease(arch: Architecture): string {
  const version = setting("NODE_VERSION");
  const [release, stem] = [`${setting("NODE_RELEASES")}/v${version}`, `node-v${version}-linux-${CPU[arch]}`];
  const [home, staging, file] = [join(CACHE, stem), join(CACHE, `${stem}.partial`), `${stem}.tar.gz`];
  if (existsSync(home)) return join(home, "bin/node");

  say(`Fetching ${release}/${file}`);
  mkdirSync(staging, { recursive: true });
  const quietly = ["--fail", "--silent", "--show-error", "--location", "--retry", "2"];
  try {
    for (const name of ["SHASUMS256.txt", file]) run("curl", [...quietly, "-o", name, `${release}/${name}`], staging);
  } catch (error) {
    throw new OperatorError(`cannot fetch Node.js from ${release}: ${messageOf(error)}`, {
      fix: 'Name a mirror in BUOY_NODE_RELEASES, or ship this machine\'s own with --node "$(command -v node)".',
    });
  }
  const published = readFileSync(join(staging, "SHASUMS256.txt"), "utf8").split(/\r?\n/);
  if (!published.includes(`${sha256(readFileSync(join(staging, file)))}  ${file}`))
    throw new OperatorError(`${file} does not match its published checksum`, { fix: `Check ${release}.` });
  run("tar", ["-xzf", file, "--no-same-owner", `${stem}/bin/node`, `${stem}/LICENSE`], staging);
  renameSync(join(staging, stem), home);
  run("rm", ["-r", staging]);
  return join(home, "bin/node");
}

export function addNode(home: string, arch: Architecture, given: string | undefined): void {
  const program = realpathSync(given ?? fetchRelease(arch));
  put(join(home, "node"), readFileSync(program), 0o755);
  const licence = LICENCES.map((path) => join(dirname(program), path)).find(existsSync);
  if (licence) put(join(home, "LICENSE.node"), readFileSync(licence));
  else say(`There is no licence beside ${program}. Add it before you pass this on to others.`);
}
