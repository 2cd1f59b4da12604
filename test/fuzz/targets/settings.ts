// What an operator gives the daemon and the generators.
import assert from "node:assert/strict";
import { parsePassword } from "../../../src/announce/routes/peers.ts";
import { parseIp, parseMac } from "../../../src/base/address.ts";
import { formatRange, parseRange } from "../../../src/base/range.ts";
import { readKeepalived } from "../../../src/config/keepalived/read.ts";
import { parseKeys } from "../../../src/config/keys.ts";
import { readTunnels } from "../../../src/config/kube-vip/tunnels.ts";
import { accept, Report, refuse } from "../../../src/config/report.ts";
import { start } from "../../../src/config/testing.ts";
import { parseEndpoint } from "../../../src/kube/endpoint.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { rewrite } from "../../../src/manifest/clusterclass/rewrite.ts";
import { splitFiles } from "../files.ts";
import { refusing } from "./expect.ts";

export function credentials(input: Buffer): void {
  refusing(() => parseKubeconfig(input.toString()));
  refusing(() => parseKeys("key", input));
  parsePassword(input);
  parseEndpoint(input.toString());
  readTunnels({ tunnels: input.toString("base64") });
}

/** The first file is named for the command, and has a `--flag=value` or a `variable=value` on each line. */
export function settings(input: Buffer): void {
  const [[mode, lines] = ["run", ""], ...files] = splitFiles(input);
  const [flags, env] = [new Map<string, string[]>(), new Map<string, string>()];
  for (const [, dashes, name = "", value = ""] of lines.matchAll(/^(--)?([\w-]+)=(.*)$/gm)) {
    if (!dashes) env.set(name, value);
    else flags.get(name)?.push(value) ?? flags.set(name, [value]);
    const [address, range] = [parseIp(value), parseRange(value)];
    if (address) assert.equal(parseIp(address), address);
    if (range) assert.deepEqual(parseRange(formatRange(range)), range);
    parseMac(value);
  }
  const { settings, errors } = start(mode === "manager" ? mode : "run", {
    flags: Object.fromEntries(flags),
    env: Object.fromEntries(env),
    files: Object.fromEntries(files),
  });
  assert.equal(settings === undefined, errors.length > 0, "a refusal has an error, and only a refusal");
}

/** What follows a line `==> more.conf` can be included. */
export function keepalived(input: Buffer): void {
  const texts = new Map(splitFiles(Buffer.from(`==> main.conf\n${input}`)).map(([name, text]) => [`/${name}`, text]));
  const files = {
    read: (path: string) => (texts.has(path) ? accept(Buffer.from(texts.get(path) ?? "")) : refuse("no such file", "")),
    list: () => [...texts.keys()].map((path) => path.slice(1)),
    isFile: (path: string) => texts.has(path),
  };
  const report = new Report();
  const config = readKeepalived({ path: "/main.conf", id: "a", env: {}, files }, report);
  assert.ok(config || report.failed, "a refusal has an error");
}

const POD = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - args: [run, --vip, 203.0.113.253]\n";

export function clusterClass(input: Buffer): void {
  const pod = { text: POD, address: "203.0.113.253", port: 6443 };
  const wishes = { variable: undefined, example: undefined, image: "buoy", pod, replacesPod: input.length % 2 === 0 };
  refusing(() => rewrite("class.yaml", input.toString(), wishes));
}
