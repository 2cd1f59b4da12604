import { existsSync, readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { CredentialSource } from "./credentials.ts";
import { MockApi } from "./testing/mock-api.ts";
import { ALICE } from "./testing/pki.ts";
import { clientFor, failureOf, kubeconfig, scratch } from "./testing/setup.ts";

const TOKEN = `printf '{"status":{"token":"t%s","expirationTimestamp":"%s"}}' "$(wc -l <runs)" "$EXPIRY"`;
const HANG = "sleep 30 & echo $! >pid; wait";

async function withPlugin(script: string, exec: object = {}, execTimeoutMs?: number) {
  const api = await new MockApi("127.0.0.3").start();
  const files = scratch();
  files.write("plugin", `#!/bin/sh\ncd "$(dirname "$0")"\necho >>runs\n${script}\n`);
  const user = { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin", ...exec } };
  const path = files.write("config", kubeconfig(api.url, user));
  const credentials = new CredentialSource({ kubeconfig: path, env: { PATH: process.env.PATH }, execTimeoutMs });
  const read = (name: string) => (existsSync(files.path(name)) ? readFileSync(files.path(name), "utf8") : "");
  return { ...clientFor(undefined, { credentials }), api, read, runs: () => read("runs").length };
}

function isRunning(pid: string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("runs once for overlapping requests, with its arguments, variables and the cluster", async () => {
  const script = `echo "$1 $COLOUR" >args; echo "$KUBERNETES_EXEC_INFO" >info; ${TOKEN}`;
  const exec = { args: ["a b"], env: [{ name: "COLOUR", value: "red" }], provideClusterInfo: true };
  const { api, get, read, runs } = await withPlugin(script, exec);
  await Promise.all([get(), get(), get()]);
  await get();
  expect([runs(), api.calls[3]?.authorization, read("args")]).toEqual([1, "Bearer t1", "a b red\n"]);
  expect(JSON.parse(read("info"))).toMatchObject({
    kind: "ExecCredential",
    spec: { interactive: false, cluster: { server: api.url } },
  });
});

test("presents a certificate that the plugin prints", async () => {
  const status = { clientCertificateData: ALICE.cert, clientKeyData: ALICE.key };
  const { api, get } = await withPlugin(`cat <<'END'\n${JSON.stringify({ status })}\nEND`);
  await get();
  expect(api.calls[0]?.user).toBe("alice");
});

test("renews in the background before the expiry, and never sends what has expired", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const { api, get } = await withPlugin(TOKEN, { env: [{ name: "EXPIRY", value: "1970-01-01T00:01:40Z" }] });
  const sent = () => get().then(() => api.calls.at(-1)?.authorization);
  expect(await sent()).toBe("Bearer t1");
  vi.setSystemTime(90_000);
  expect(await sent()).toBe("Bearer t1");
  await expect.poll(sent).toBe("Bearer t2");
  vi.setSystemTime(100_000);
  expect(await sent()).toBe("Bearer t3");
});

test("runs again at once after a 401, but not after each", async () => {
  const { api, get, runs } = await withPlugin(TOKEN);
  api.handle = (call) => call.reply(call.authorization === "Bearer t1" ? 401 : 200);
  await get();
  api.handle = (call) => call.reply(401);
  for (let n = 0; n < 3; n++) expect((await failureOf(get())).status).toBe(401);
  expect(runs()).toBe(2);
});

test.each([
  ["failed (3)", "echo hunter2; echo hunter2 >&2; exit 3", {}],
  ["printed no ExecCredential", `echo '{"status":{"token":hunter2'`, {}],
  ["printed more than 1 MiB", "yes hunter2 | head -c 2000000", {}],
  ["cannot be started (ENOENT)", "", { command: "./absent", args: ["hunter2"] }],
  ["cannot be started (ERR_INVALID_ARG_VALUE)", "", { args: ["hunter2\0"] }],
])("a plugin that %s is named, not quoted, and left to rest", async (cause, script, exec) => {
  const { get, runs } = await withPlugin(script, exec);
  await failureOf(get());
  const error = await failureOf(get());
  expect(error).toMatchObject({ kind: "no-credentials", message: expect.stringContaining(cause) });
  expect(inspect(error)).not.toContain("hunter2");
  expect(runs()).toBe(script ? 1 : 0);
});

test("a hung plugin costs a request only its own time-out, and is killed with its children", async () => {
  const { get, read } = await withPlugin(HANG, {}, 1500);
  expect((await failureOf(get(50))).message).toContain("has not answered yet");
  expect((await failureOf(get())).message).toContain("did not finish in time");
  expect(read("pid")).not.toBe("");
  await expect.poll(() => isRunning(read("pid"))).toBe(false);
});

test("closing the client ends a running plugin", async () => {
  const { client, get, read } = await withPlugin(HANG);
  const failure = failureOf(get());
  await expect.poll(() => isRunning(read("pid")), { timeout: 5000 }).toBe(true);
  client.close();
  await failure;
  await expect.poll(() => isRunning(read("pid"))).toBe(false);
});
