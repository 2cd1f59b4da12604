// buoy itself, with the packages that it loads at run time.
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "../../src/base/errors.ts";
import { type Architecture, CPU, PROJECT, put, run } from "./shared.ts";

/** Sources, manuals, and builds for musl and for browsers. */
const UNUSED =
  /^(koffi\/(doc|lib|vendor)|@koromix\/[^/]+\/musl_\w+|minijinja-js\/dist\/(web|bundler))$|\.(md|cc|hh|inc|S|asm|d\.ts)$/;

/** The real path, so that a running daemon goes on loading its own release after a link is changed. */
const LAUNCHER = `#!/bin/sh
home=$(readlink -f -- "$0") || exit
home=\${home%/bin/buoy}
exec "$home/node" "$home/dist/buoy.js" "$@"
`;

function filesIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" });
}

export function addProgram(home: string, arch: Architecture): void {
  const built = filesIn(join(PROJECT, "dist"))
    .map((name) => join("dist", name))
    .filter((path) => !path.endsWith(".partial") && statSync(join(PROJECT, path)).isFile());
  for (const path of ["package.json", "package-lock.json", "LICENSE", ...built])
    put(join(home, path), readFileSync(join(PROJECT, path)));

  // npm checks each package against the lock file, and can pick another architecture's.
  const only = ["--omit=dev", "--include=optional", "--os=linux", `--cpu=${CPU[arch]}`, "--libc=glibc"];
  const quietly = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier"];
  run("npm", ["ci", "--prefix", home, ...only, ...quietly], home);
  const modules = join(home, "node_modules");
  // npm passes over an optional package that it cannot fetch.
  const native = `@koromix/koffi-linux-${CPU[arch]}`;
  if (!existsSync(join(modules, native, "package.json")))
    throw new OperatorError(`npm did not install ${native}`, { fix: "Check that npm 10 or later reaches a registry." });

  const unused = filesIn(modules).filter((path) => UNUSED.test(path) && !/licen[cs]e/i.test(path));
  for (const path of [...unused, ".package-lock.json", "../package-lock.json"])
    rmSync(join(modules, path), { recursive: true, force: true });
  // Versions of npm differ in the empty folders that they leave.
  run("find", [modules, "-type", "d", "-empty", "-delete"]);
}

export function addLauncher(home: string): void {
  put(join(home, "bin/buoy"), LAUNCHER, 0o755);
}
