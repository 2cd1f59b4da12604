import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { OperatorError } from "../base/errors.ts";
import { parseKubeconfig } from "./kubeconfig.ts";

const PLAIN = `clusters:
- name: c
  cluster:
    server: https://192.0.2.1:6443
contexts:
- name: x
  context: {cluster: c, user: u}
current-context: x
users:
- name: u
  user:
    token: hunter2hunter2
`;
const withUser = (lines: string) => PLAIN.replace("token: hunter2hunter2", lines);
const withServer = (lines: string) => PLAIN.replace("https://192.0.2.1:6443", lines);

test.each(
  Object.entries({
    CRLF: PLAIN.replaceAll("\n", "\r\n"),
    "a byte order mark": `\uFEFF${PLAIN}`,
    comments: `# saved\n${PLAIN.replaceAll("\n", " # note\n")}`,
    JSON: JSON.stringify(parse(PLAIN), null, "\t"),
    "empty documents": `---\n# nothing\n---\n${PLAIN}---\n`,
    "no current-context": PLAIN.replace("current-context: x", ""),
    "an empty current-context": PLAIN.replace("current-context: x", 'current-context: ""'),
    "null fields": `${PLAIN}    exec: null\n    auth-provider:\n    tokenFile: null\n`,
    "a repeated key": `kind: Config\n${PLAIN}kind: Config\n`,
    "a name made of digits": PLAIN.replace("user: u", 'user: "007"').replace("name: u", "name: 007"),
    "a merge key": `base: &base {token: hunter2hunter2}\n${withUser("<<: *base")}`,
    "other contexts": PLAIN.replace("contexts:", "contexts:\n- {name: y, context: {cluster: none}}"),
  }),
)("reads a kubeconfig with %s", (_, source) => {
  expect(parseKubeconfig(source)).toEqual({
    server: { secure: true, host: "192.0.2.1", port: 6443, prefix: "" },
    insecure: false,
    token: { field: "token", inline: "hunter2hunter2" },
  });
});

test.each([
  ["https://[2001:DB8:0::1]:6443/", { secure: true, host: "2001:db8::1", port: 6443, prefix: "" }],
  ["https://rancher.example/k8s/c-1/", { secure: true, host: "rancher.example", port: 443, prefix: "/k8s/c-1" }],
  ["api.example:6443", { secure: true, host: "api.example", port: 6443, prefix: "" }],
  ["http://api.example", { secure: false, host: "api.example", port: 80, prefix: "" }],
])("reads the server %s", (url, server) => {
  expect(parseKubeconfig(withServer(url)).server).toEqual(server);
});

test.each([
  ["true", true],
  ["yes", true],
  ["false", false],
  ['"false"', false],
])("reads insecure-skip-tls-verify: %s", (value, insecure) => {
  expect(parseKubeconfig(withServer(`https://a\n    insecure-skip-tls-verify: ${value}`)).insecure).toBe(insecure);
});

test.each([
  ["is empty", "# nothing yet\n---\n"],
  ["is not a kubeconfig", "hunter2hunter2"],
  ["is not valid YAML (line 13)", withUser('token: "hunter2hunter2')],
  ["is not valid YAML", withUser("token: *hunter2hunter2")],
  ["has no context", "kind: Config"],
  ["several contexts", PLAIN.replace("current-context: x", "- name: y")],
  ['has no context named "y"', PLAIN.replace("current-context: x", "current-context: y")],
  ["has no context of the name", PLAIN.replace("current-context: x", "current-context: x\n  hunter2hunter2")],
  ['has no user named "u"', PLAIN.slice(0, PLAIN.indexOf("users:"))],
  ["no valid server URL", withServer("ftp://me:hunter2hunter2@host")],
  ["proxy-url", withServer("https://a\n    proxy-url: http://me:hunter2hunter2@proxy")],
  ["auth-provider", withUser("auth-provider: {name: oidc, config: {id-token: hunter2hunter2}}")],
  ["impersonates", `${PLAIN}    as: viewer`],
  ["uses a password", withUser("{username: admin, password: hunter2hunter2}")],
  ["has no credentials", withUser("")],
  ["without its key", withUser("client-certificate: a.crt")],
  ["needs a terminal", withUser("exec: {apiVersion: v1, command: login, interactiveMode: Always}")],
])("refuses, quoting no secret: %s", (cause, source) => {
  const error = refusalOf(source);
  expect(error?.message).toContain(cause);
  expect(inspect(error)).not.toContain("hunter2");
});

function refusalOf(source: string): Error | undefined {
  try {
    parseKubeconfig(source);
    return undefined;
  } catch (error) {
    expect(error).toBeInstanceOf(OperatorError);
    return error as Error;
  }
}

test("any damage gives a result or an explanation, and never the secret", () => {
  const junk = fc.string({ unit: fc.constantFrom(..."\n\r\t :-[]{}\"'&*!|>#%?,\0a"), maxLength: 4 });
  const edits = fc.array(fc.tuple(fc.nat(PLAIN.length), fc.nat(6), junk), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(edits, (cuts) => {
      const source = cuts.reduce((text, [at, drop, add]) => text.slice(0, at) + add + text.slice(at + drop), PLAIN);
      expect(inspect(refusalOf(source))).not.toContain("hunter2");
    }),
    { seed: 2, numRuns: 1000 },
  );
});

test("any value in any field gives a result or an explanation", () => {
  const names = ["server", "token", "exec", "client-key-data", "certificate-authority", "clusters", "contexts", "user"];
  fc.assert(
    fc.property(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 2 }), (name, value) => {
      const config = parse(PLAIN);
      for (const owner of [config.clusters[0].cluster, config.users[0].user, config.users[0], config]) {
        owner[name] = value;
      }
      refusalOf(JSON.stringify(config));
    }),
    { seed: 3, numRuns: 300 },
  );
});

test("a token comes back as it was saved", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), fc.boolean(), (token, json) => {
      const config = { ...parse(PLAIN), users: [{ name: "u", user: { token } }] };
      expect(parseKubeconfig(json ? JSON.stringify(config) : stringify(config)).token).toMatchObject({ inline: token });
    }),
    { seed: 4, numRuns: 200 },
  );
});

test("a line with a hundred thousand errors is named, and a path of as many slashes is read", () => {
  expect(() => parseKubeconfig(`kind: Config\ncontexts: {c${",".repeat(100_000)}}`)).toThrow("not valid YAML (line 2)");
  const slashes = "/".repeat(100_000);
  expect(parseKubeconfig(PLAIN.replace(":6443", `:6443${slashes}a//`)).server.prefix).toBe(`${slashes}a`);
});

test("thousands of aliases are refused", () => {
  expect(() => parseKubeconfig(`${PLAIN}more:\n${"- &a [x]\n- *a\n".repeat(5000)}`)).toThrow("not valid YAML");
});
