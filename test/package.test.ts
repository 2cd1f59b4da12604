import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../scripts/package/archive.ts";
import { configOf } from "../scripts/package/image.ts";
import { architectureOf } from "../scripts/package/node.ts";
import { makeLayer, writeArchive } from "../scripts/package/oci.ts";
import { PROJECT, put } from "../scripts/package/shared.ts";

function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "buoy-package-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("the Dockerfile starts the image as the archive does", () => {
  const { Entrypoint, Env, Labels } = configOf();
  const labels = Object.entries(Labels).filter(([name]) => !name.endsWith(".version"));
  const last = readFileSync(join(PROJECT, "Dockerfile"), "utf8").split("FROM scratch")[1];
  expect(last.match(/^(LABEL|ENV|ENTRYPOINT|CMD|USER) .*/gm)).toEqual([
    ...labels.map(([name, value]) => `LABEL ${name}="${value}"`),
    ...Env.map((variable) => `ENV ${variable.replace(/=(.*)/, '="$1"')}`),
    `ENTRYPOINT ${JSON.stringify(Entrypoint)}`,
  ]);
});

test("an archive of two platforms leads from its name, by digests, to each one's files", async () => {
  const folder = scratch();
  const images = [];
  for (const arch of ["amd64", "arm64"]) {
    put(join(folder, arch, `only-${arch}`), "");
    images.push({ arch, config: configOf(), layers: [await makeLayer(join(folder, arch))] });
  }
  writeArchive(join(folder, "image.tar"), "localhost/buoy:1", images);
  const member = (path) => execFileSync("tar", ["-xOf", join(folder, "image.tar"), path]);
  const blob = ({ digest, size }) => {
    const bytes = member(`blobs/${digest.replace(":", "/")}`);
    expect([`sha256:${sha256(bytes)}`, bytes.length]).toEqual([digest, size]);
    return bytes;
  };
  const [top] = JSON.parse(member("index.json")).manifests;
  expect(top.annotations["io.containerd.image.name"]).toBe("localhost/buoy:1");
  const found = JSON.parse(blob(top)).manifests.map((entry) => {
    const { config, layers } = JSON.parse(blob(entry));
    const plain = execFileSync("gzip", ["-d"], { input: blob(layers[0]) });
    expect(JSON.parse(blob(config))).toMatchObject({
      ...entry.platform,
      rootfs: { diff_ids: [`sha256:${sha256(plain)}`] },
    });
    return `${entry.platform.architecture}: ${execFileSync("tar", ["-t"], { input: plain })}`;
  });
  expect(found).toEqual(["amd64: only-amd64\n", "arm64: only-arm64\n"]);
});

const elf = (machine, rest) =>
  Buffer.concat([
    Buffer.from("\x7fELF".padEnd(18, "\0")),
    Buffer.from([machine, 0]),
    Buffer.alloc(64),
    Buffer.from(rest),
  ]);

test.each([
  ["a script", "#!/bin/sh\n", /is not Node.js for Linux/],
  ["another program", elf(62, "usage: true"), /is not Node.js for Linux/],
  ["a build for s390x", elf(22, "NODE_OPTIONS"), /is not Node.js for Linux/],
  ["a distribution's build", elf(62, "\0libnode.so.108\0"), /needs libnode.so.108/],
  ["a build for Alpine", elf(183, "NODE_OPTIONS\0libc.musl-aarch64.so.1\0"), /needs libc.musl/],
])("--node refuses %s", (_, content, message) => {
  const file = join(scratch(), "node");
  writeFileSync(file, content);
  expect(() => architectureOf(file)).toThrow(message);
});

test("a release of Node.js is taken only if it has its published checksum", () => {
  const folder = scratch();
  const [, version] = /^NODE_VERSION=(.*)/m.exec(readFileSync(join(PROJECT, "scripts/lib/setup.sh"), "utf8"));
  const [release, stem] = [join(folder, `v${version}`), `node-v${version}-linux-arm64`];
  for (const path of ["bin/node", "LICENSE"]) put(join(folder, stem, path), path);
  mkdirSync(release);
  execFileSync("tar", ["-czf", join(release, `${stem}.tar.gz`), "-C", folder, stem]);
  const fetch = (checksum) => {
    writeFileSync(join(release, "SHASUMS256.txt"), `${checksum}  ${stem}.tar.gz\n`);
    const code = 'import("./scripts/package/node.ts").then(({ addNode }) => addNode(process.argv[1], "arm64"))';
    const env = { ...process.env, BUOY_TOOLS: folder, BUOY_NODE_RELEASES: `file://${folder}` };
    return spawnSync(process.execPath, ["--import=tsx", "-e", code, join(folder, "home")], {
      cwd: PROJECT,
      env,
      encoding: "utf8",
    });
  };
  expect(fetch("0".repeat(64)).stderr).toContain("does not match its published checksum");
  expect(fetch(sha256(readFileSync(join(release, `${stem}.tar.gz`)))).status).toBe(0);
  expect(["node", "LICENSE.node"].map((name) => readFileSync(join(folder, "home", name), "utf8"))).toEqual([
    "bin/node",
    "LICENSE",
  ]);
});
