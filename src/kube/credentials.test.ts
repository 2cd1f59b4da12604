import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { CredentialSource } from "./credentials.ts";
import { ALICE, BOB, CA, certify, OTHER_CA } from "./testing/pki.ts";
import { base64, kubeconfig, scratch, userOf } from "./testing/setup.ts";

const SERVER = "https://192.0.2.1:6443";
const withToken = (token: string) => kubeconfig(SERVER, { token });
const tokenOf = (source: CredentialSource) => source.current()?.profile.token;
const nextSecond = () => vi.advanceTimersByTime(1000);

// The wall clock is far from the files' times, so that every file counts as settled.
beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "Date"], now: 0 }));
afterEach(() => void vi.useRealTimers());

function explicit(content?: string | Buffer) {
  const files = scratch();
  if (content !== undefined) files.write("config", content);
  return { files, source: new CredentialSource({ kubeconfig: files.path("config"), env: {} }) };
}

function inPod(env: NodeJS.ProcessEnv = {}) {
  const files = scratch();
  files.write("sa/token", "pod\n");
  files.write("sa/ca.crt", CA.cert);
  const source = new CredentialSource({
    adminConf: files.path("admin.conf"),
    serviceAccountDir: files.path("sa"),
    env: { HOME: files.root, KUBERNETES_SERVICE_HOST: "10.96.0.1", KUBERNETES_SERVICE_PORT: "443", ...env },
  });
  return { files, source };
}

test("prefers admin.conf, then the home directory, then the ServiceAccount, passing over unusable files", () => {
  const { files, source } = inPod();
  files.write("admin.conf", "");
  files.write(".kube/config", "clusters: [");
  expect(tokenOf(source)).toBe("pod");
  files.write(".kube/config", withToken("home"));
  nextSecond();
  expect(tokenOf(source)).toBe("home");
  files.write("admin.conf", withToken("admin"));
  nextSecond();
  expect(tokenOf(source)).toBe("admin");
});

test("with nothing usable, names every place, and the fix for the file that exists", () => {
  const { files, source } = inPod();
  rmSync(files.path("sa/token"));
  mkdirSync(files.path(".kube/config"), { recursive: true });
  expect(source.current()).toBeUndefined();
  expect(source.problem?.message).toMatch(
    /admin.conf does not exist; .*config is a directory; .*token, which does not/,
  );
  expect(source.problem?.fix).toContain("Remove the directory");
});

test.each([
  [{}, "10.96.0.1", true],
  [{ KUBERNETES_SERVICE_HOST: "fd00::1" }, "fd00::1", true],
  [{ KUBERNETES_SERVICE_HOST: "127.0.0.1" }, "127.0.0.1", false],
  [{ KUBERNETES_SERVICE_HOST: "192.0.2.1", KUBERNETES_PORT_443_TCP_ADDR: "10.96.0.1" }, "192.0.2.1", false],
])("tells the ClusterIP from an overridden host: %o", (env, host, viaService) => {
  expect(inPod(env).source.current()?.profile).toMatchObject({ server: { host, port: 443 }, viaService });
});

test("reads the ServiceAccount's namespace", () => {
  const { files, source } = inPod();
  expect(source.serviceAccountNamespace()).toBeUndefined();
  files.write("sa/namespace", "kube-vip\n");
  expect(source.serviceAccountNamespace()).toBe("kube-vip");
});

test.each<[string, (path: string) => unknown]>([
  ["does not exist", () => {}],
  ["is a directory", (path) => mkdirSync(path)],
  ["is not a regular file", (path) => execFileSync("mkfifo", [path])],
  ["is larger than 1 MiB", (path) => execFileSync("truncate", ["-s", "2M", path])],
  ["cannot be read (ELOOP)", (path) => symlinkSync(path, path)],
])("a kubeconfig that %s is explained, and used once it is mended", (cause, make) => {
  const { files, source } = explicit();
  make(files.path("config"));
  expect(source.clusterId()).toBeUndefined();
  expect(source.problem).toMatchObject({
    kind: "no-credentials",
    message: `no credentials: ${files.path("config")} ${cause}`,
  });
  rmSync(files.path("config"), { recursive: true, force: true });
  files.write("config", withToken("late"));
  nextSecond();
  expect(tokenOf(source)).toBe("late");
  expect(source.problem).toBeUndefined();
});

test("no half-written kubeconfig replaces a good one, or lets the next place take over", () => {
  const { files, source } = inPod();
  files.write("admin.conf", kubeconfig(SERVER, userOf(ALICE)));
  const good = source.current();
  const next = kubeconfig(SERVER, userOf(BOB));
  for (let length = 0; length < next.length - 10; length += 7) {
    files.write("admin.conf", next.slice(0, length));
    source.recheck();
    expect(source.current()).toBe(good);
    expect(source.problem?.message).toContain("admin.conf");
  }
  files.write("admin.conf", next);
  source.recheck();
  expect(source.current()?.profile.certificate).toBe(BOB.cert);
});

test("looks at most once a second, and keeps the same credentials when the content is the same", () => {
  const { files, source } = explicit(withToken("one"));
  const first = source.current();
  files.write("config", `# saved again\n${withToken("one")}`);
  nextSecond();
  expect(source.current()).toBe(first);
  files.write("config", withToken("three"));
  vi.advanceTimersByTime(999);
  expect(tokenOf(source)).toBe("one");
  vi.advanceTimersByTime(1);
  expect(tokenOf(source)).toBe("three");
});

test("follows files named by relative paths, and waits for a renewed certificate's key", () => {
  const user = { "client-certificate": "pki/c.crt", "client-key": "pki/c.key", tokenFile: "token", token: "old" };
  const { files, source } = explicit(
    kubeconfig(SERVER, user, { "certificate-authority-data": "", "certificate-authority": "ca.crt" }),
  );
  const write = (contents: Record<string, string>) => {
    for (const [name, content] of Object.entries(contents)) files.write(name, content);
    nextSecond();
    return source.current()?.profile;
  };
  expect(write({ "pki/c.crt": ALICE.cert, "pki/c.key": ALICE.key, token: "a\n" })).toBeUndefined();
  expect(source.problem?.message).toContain(`certificate-authority (${files.path("ca.crt")}) that does not exist`);
  expect(write({ "ca.crt": CA.cert })).toMatchObject({ ca: CA.cert, key: ALICE.key, token: "a" });
  expect(write({ "pki/c.crt": BOB.cert })).toMatchObject({ certificate: ALICE.cert });
  expect(source.problem?.message).toContain("does not match");
  expect(write({ "pki/c.key": BOB.key })).toMatchObject({ certificate: BOB.cert });
  expect(write({ token: "" })).toMatchObject({ token: "a" });
  expect(write({ token: "b" })).toMatchObject({ token: "b" });
  expect(write({ "ca.crt": OTHER_CA.cert })).toMatchObject({ ca: OTHER_CA.cert });
});

test.each([
  [{ tokenFile: "abcdef.0123456789abcdef" }, "0123456789abcdef"],
  [{ "client-certificate-data": base64(ALICE.cert), "client-key": base64(ALICE.key) }, base64(ALICE.key).slice(40, 60)],
  [{ token: "two\nlines" }, "lines"],
])("a secret in the wrong field or shape is not quoted (%#)", (user, secret) => {
  const { source } = explicit(kubeconfig(SERVER, user));
  expect(source.current()).toBeUndefined();
  expect(source.problem?.message).not.toContain(secret);
});

test("reads UTF-16", () => {
  expect(tokenOf(explicit(Buffer.from(`\uFEFF${withToken("wide")}`, "utf16le")).source)).toBe("wide");
});

test("the cluster's id is the hash of the first CA's key, and survives the CA's renewal", () => {
  const idOf = (ca: string) =>
    explicit(kubeconfig(SERVER, undefined, { "certificate-authority-data": base64(ca) })).source.clusterId();
  const script = "openssl x509 -pubkey -noout | openssl pkey -pubin -outform der | openssl dgst -sha256 -r";
  const expected = execFileSync("sh", ["-c", script], { input: CA.cert, encoding: "utf8" }).slice(0, 16);
  expect(idOf(CA.cert + OTHER_CA.cert)).toBe(expected);
  expect(idOf(certify("renewed", { key: CA.key }).cert)).toBe(expected);
  expect(idOf(OTHER_CA.cert + CA.cert)).not.toBe(expected);
  expect(idOf("")).toBeUndefined();
});
