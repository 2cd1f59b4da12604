import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { PAGE, settingsPage } from "../../scripts/settings-page.ts";
import { UsageError } from "../base/errors.ts";
import { flagsOf } from "../config/flags.ts";
import type { Mode } from "../config/schema.ts";
import { addDaemonOptions, loadSettings } from "./daemon-options.ts";

afterEach(() => vi.unstubAllEnvs());

function command(mode: Mode): Command {
  const daemon = new Command(mode).exitOverride();
  addDaemonOptions(daemon, mode);
  return daemon;
}

function load(line: string): ReturnType<typeof loadSettings> {
  const [mode, ...args] = line.split(" ") as [Mode, ...string[]];
  const daemon = command(mode).action(() => {});
  new Command("buoy").addCommand(daemon).parse([mode, ...args], { from: "user" });
  return loadSettings(daemon, mode);
}

function failure(line: string): string {
  try {
    load(line);
  } catch (error) {
    if (error instanceof UsageError) return `${error.message}\n${error.fix}`;
    throw error;
  }
  throw new Error(`accepted: ${line}`);
}

test("repeated flags make a list or replace each other, and switches take an optional value", () => {
  const { settings } = load(
    "run --vip 192.0.2.1 --dry-run --vip=2001:db8::1 --port 1 --port 2 --allow-unnumbered --allow-unnumbered=false",
  );
  expect(settings).toMatchObject({ vips: ["192.0.2.1", "2001:db8::1"], port: 2, dryRun: true, allowUnnumbered: false });
  expect(settings.nodeName).toBe(hostname().toLowerCase());
});

test.each(["-n infra", "-n=infra", "-ninfra", "--namespace=infra"])(
  "manager takes Go's flags, with %s",
  (namespace) => {
    const { settings } = load(
      `manager --controlplane --arp --services=false --address=192.0.2.1 --log -4 ${namespace} --prometheusHTTPServer=`,
    );
    expect(settings).toMatchObject({ log: { level: "debug" }, listen: [], election: { fallbackNamespace: "infra" } });
  },
);

test("--lease-name beats --leaseName in either order", () => {
  for (const flags of ["--lease-name own --leaseName theirs", "--leaseName theirs --lease-name own"]) {
    expect(load(`manager --vip 192.0.2.1 ${flags}`).settings.election).toMatchObject({ leaseName: "own" });
  }
});

test("the environment and the file are read, and warnings come back", () => {
  const folder = mkdtempSync(join(tmpdir(), "buoy-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "b.yaml"), "vip: 192.0.2.1\n");
  vi.stubEnv("BUOY_CONFIG", join(folder, "b.yaml"));
  vi.stubEnv("BUOY_PROT", "1");
  const { settings, warnings } = load("run");
  expect(settings.vips).toEqual(["192.0.2.1"]);
  expect(warnings).toContainEqual(expect.stringContaining("Did you mean BUOY_PORT?"));
});

test.each([
  ["run --config /nonexistent/b.yaml", '"/nonexistent/b.yaml" does not exist'],
  ["run --config /", "is a directory"],
  ["run --config /dev/zero", "larger than 64 KiB"],
  ["run 192.0.2.1", "Write --vip 192.0.2.1."],
  ["run --vip 192.0.2.1 --leaseName x", "Did you mean --lease-name?"],
  ["run --vip 192.0.2.1 --controlplane", "which buoy manager reads"],
  ["run --vip 192.0.2.1 --keepalived-conf k", "the file says this"],
])("%s says: %s", (line, words) => {
  expect(failure(line)).toContain(words);
});

test("unknown flags are reported with the other problems, and without their values", () => {
  const text = failure("manager --peerPas hunter2 --address 192.0.2.1 --bgpeers=192.0.2.2:1:hunter2 --port x");
  expect(text).toMatch(/flag --peerPas: .*Did you mean --peerPass\?\n.*--bgpeers: .*--bgppeers\?\n.*flag --port: "x"/);
  expect(text).not.toContain("hunter2");
});

test("help shows each mode's defaults, and nothing that is not built", () => {
  const help = (mode: Mode) => command(mode).helpInformation().replace(/\s+/g, " ");
  expect(help("run")).toContain("default: 127.0.0.1:2112");
  expect(help("manager")).toContain("default: :2112");
  expect(help("run")).not.toContain("--leaseName");
  for (const mode of ["run", "manager"] as const) {
    expect(help(mode)).not.toMatch(/--metal /);
    expect(help(mode)).toMatch(/--services .*--pool /);
    expect(new Set(flagsOf(mode).map(({ name }) => name)).size).toBe(flagsOf(mode).length);
  }
});

test("docs/settings.md is current: run `npx tsx scripts/settings-page.ts` if not", () => {
  expect(readFileSync(PAGE, "utf8")).toBe(settingsPage());
});
