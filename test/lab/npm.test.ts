// The package as npm installs it, away from the checkout and its node_modules.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { until, VIP4 } from "./lib/index.ts";
import { PROJECT } from "./lib/project.ts";
import { openLab } from "./lib/vitest.ts";

const SOURCES = [
  ".gitignore",
  "LICENSE",
  "README.md",
  "package.json",
  "package-lock.json",
  "tsconfig.json",
  "scripts",
  "src",
];
let folder: string;

async function run(program: string, args: string[], cwd = folder): Promise<string> {
  // What `npm test` says about this checkout would mislead the npm below it.
  const own = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|command|config_(local_)?prefix)/.test(name),
  );
  const quiet = { npm_config_prefer_offline: "true", npm_config_audit: "false", npm_config_update_notifier: "false" };
  return (await promisify(execFile)(program, args, { cwd, env: { ...Object.fromEntries(own), ...quiet } })).stdout;
}

/** The working tree, with what is not committed yet. */
function copyOfSources(name: string): string {
  for (const path of SOURCES) cpSync(join(PROJECT, path), join(folder, name, path), { recursive: true });
  return join(folder, name);
}

const WAYS = {
  async "npm pack"(): Promise<string[]> {
    const source = copyOfSources("checkout");
    symlinkSync(join(PROJECT, "node_modules"), join(source, "node_modules"));
    const [{ filename }] = JSON.parse(await run("npm", ["pack", "--json", "--pack-destination", folder], source));
    rmSync(source, { recursive: true });
    return [join(folder, filename)];
  },
  async "a git URL"(): Promise<string[]> {
    const source = copyOfSources("repository");
    const identity = ["-c", "user.name=lab", "-c", "user.email=lab@example.com", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "lab"]]) await run("git", args, source);
    return ["--install-links", `git+file://${source}`];
  },
};

beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), "buoy-npm-"));
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test.each(Object.keys(WAYS))(
  "installed from %s, buoy holds an address, and npm removes all of it",
  { timeout: 300_000 },
  async (way) => {
    const prefix = mkdtempSync(join(folder, "prefix-"));
    await run("npm", ["install", "--global", "--prefix", prefix, ...(await WAYS[way]())]);
    const buoy = join(prefix, "bin/buoy");
    expect(await run(buoy, ["--version"])).toBe(`${manifest.version}\n`);
    const installed = join(prefix, "lib/node_modules", manifest.name);
    expect(readdirSync(installed).sort()).toEqual(["LICENSE", "README.md", "dist", "node_modules", "package.json"]);

    const lab = await openLab();
    const [host, client] = await lab.hosts("a", "client");
    const daemon = host.spawn([buoy, "run", "--vip", VIP4]);
    await until(async () => (await client.whoAnswers(VIP4)).includes(host.mac));
    expect(await daemon.stop()).toBe(0);
    expect(await host.holds(VIP4)).toBe(false);

    await run("npm", ["uninstall", "--global", "--prefix", prefix, manifest.name]);
    expect([readdirSync(join(prefix, "bin")), existsSync(installed)]).toEqual([[], false]);
  },
);
