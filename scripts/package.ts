// Makes what a release holds. See docs/install/image.md and docs/install/ansible.md.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command } from "commander";
import { OperatorError, UsageError } from "../src/base/errors.ts";
import { compress } from "./package/archive.ts";
import { addDebian } from "./package/debian.ts";
import { addEntryPoints, configOf } from "./package/image.ts";
import { addNode, architectureOf } from "./package/node.ts";
import { type Image, makeLayer, writeArchive } from "./package/oci.ts";
import { addLauncher, addProgram } from "./package/program.ts";
import { ARCHITECTURES, type Architecture, HOME, PROJECT, run, say, VERSION } from "./package/shared.ts";

interface Options {
  readonly arch?: string;
  readonly node?: readonly string[];
  readonly out: string;
  readonly tag: string;
}

interface Target {
  readonly arch: Architecture;
  /** Undefined for the makers' release. */
  readonly node: string | undefined;
}

function targetsOf({ arch, node = [] }: Options): Target[] {
  const given = new Map(node.map((file) => [architectureOf(file), file]));
  const own = process.arch === "x64" ? "amd64" : process.arch;
  const names = arch?.split(",").map((name) => name.trim()) ?? (given.size > 0 ? [...given.keys()] : [own]);
  const targets = [...new Set(names)].map((name) => {
    const known = ARCHITECTURES.find((each) => each === name);
    if (!known) throw new UsageError(`--arch: "${name}" is not supported`, { fix: "Use amd64, arm64 or amd64,arm64." });
    return { arch: known, node: given.get(known) };
  });
  for (const [built, file] of given)
    if (!names.includes(built))
      throw new UsageError(`--node: ${file} is for ${built}`, { fix: "Add that to --arch, or give another file." });
  return targets;
}

async function tarball({ arch, node }: Target, work: string, out: string): Promise<void> {
  const home = join(work, `buoy-${VERSION}`);
  addProgram(home, arch);
  addNode(home, arch, node);
  addLauncher(home);
  const file = join(out, `buoy-${VERSION}-linux-${arch}.tar.gz`);
  await compress(work, file);
  console.log(file);
}

/** `base` and `top` are the image's two layers. They may be one folder. */
function imageFiles({ arch, node }: Target, base: string, top: string): void {
  addNode(join(base, HOME), arch, node);
  addDebian(base, arch);
  addProgram(join(top, HOME), arch);
  addEntryPoints(top);
}

async function image(target: Target, work: string): Promise<Image> {
  const [base, top] = [join(work, "base"), join(work, "top")];
  imageFiles(target, base, top);
  return { arch: target.arch, config: configOf(), layers: await Promise.all([base, top].map(makeLayer)) };
}

async function make(kind: string, options: Options, work: string): Promise<void> {
  const targets = targetsOf(options);
  if (!/^[a-z0-9][\w.:/-]*:\w[\w.-]{0,127}$/.test(options.tag))
    throw new UsageError(`--tag: "${options.tag}" is no image's name`, { fix: "Write it as REGISTRY/NAME:TAG." });
  // npm runs scripts from the top of the checkout.
  const out = resolve(process.env.INIT_CWD ?? ".", options.out);
  mkdirSync(out, { recursive: true });
  run(process.execPath, ["--import=tsx", "scripts/build.ts", "--clean"], PROJECT);

  const images: Image[] = [];
  const save = (file: string, platforms: readonly Image[]): void => {
    writeArchive(join(out, file), options.tag, platforms);
    console.log(join(out, file));
  };
  for (const target of targets) {
    say(`Making the ${kind} for ${target.arch}`);
    const [folder, root] = [join(work, target.arch), join(out, `rootfs-${target.arch}`)];
    if (kind === "tarball") {
      await tarball(target, folder, out);
    } else if (kind === "rootfs") {
      rmSync(root, { recursive: true, force: true });
      imageFiles(target, root, root);
      console.log(root);
    } else {
      images.push(await image(target, folder));
      save(`buoy-${VERSION}-image-${target.arch}.tar`, images.slice(-1));
    }
  }
  if (images.length > 1) save(`buoy-${VERSION}-image.tar`, images);
}

const command = new Command("npm run package --")
  .addArgument(
    new Argument("<kind>", "rootfs is the image's files, as a folder").choices(["tarball", "image", "rootfs"]),
  )
  .option("--arch <list>", "amd64, arm64 or both (default: that of --node, else this machine's)")
  .option(
    "--node <file>",
    "a Node.js program to ship, in place of fetching its makers' release (repeatable)",
    (file: string, earlier: readonly string[] = []) => [...earlier, resolve(process.env.INIT_CWD ?? ".", file)],
  )
  .option("--tag <name>", "the image's name", `localhost/buoy:${VERSION}`)
  .option("--out <folder>", "where the files go", join(PROJECT, "release"))
  .parse();

// What is shipped must be readable by any user.
process.umask(0o022);
const work = mkdtempSync(join(tmpdir(), "buoy-package-"));
try {
  await make(command.processedArgs[0], command.opts<Options>(), work);
} catch (error) {
  if (!(error instanceof OperatorError)) throw error;
  console.error(`error: ${error.message}\nfix: ${error.fix}`);
  process.exitCode = error.exitStatus;
} finally {
  rmSync(work, { recursive: true, force: true });
}
