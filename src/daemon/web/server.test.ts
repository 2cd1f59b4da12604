import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { HOLDING, HOSTILE, HOSTILE_SHOWN } from "../../elect/status.testing.ts";
import { createPageServer, LIMITS, type PageOptions } from "./server.ts";
import { ROWS, viewerOf } from "./views.ts";

const IDENTITY = { node: "cp-1", version: "1.2.3" };

async function serve(view: PageOptions["view"] = async (query) => viewerOf({ addresses: [HOLDING] }, IDENTITY)(query)) {
  const server = createPageServer({ name: "own.test", read: (file) => Buffer.from(file), view });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const ask = async (path: string, { method = "GET", host = "localhost" } = {}) => {
    const options = { host: "127.0.0.1", port, path, method, headers: { host }, setHost: false, agent: false };
    const [reply] = await once(request(options).end(), "response");
    return { status: reply.statusCode, headers: reply.headers, body: (await reply.toArray()).join("") };
  };
  return { server, port, ask };
}

test("on loopback, only a host that no other site can have is answered", async () => {
  const { ask } = await serve();
  for (const host of ["localhost:9", "LOCALHOST", "127.0.0.1:2180", "[::1]:2180", "own.test:1"])
    expect([host, (await ask("/view.json", { host })).status]).toEqual([host, 200]);
  for (const host of ["site.test", "localhost.site.test", "127.0.0.1.site.test:2180", "localhost:1@site.test", "[x]"])
    expect([host, (await ask("/view.json", { host })).status]).toEqual([host, 421]);
});

test("only its own files, only to be read, and every answer under the policy", async () => {
  const { ask } = await serve();
  const replies = await Promise.all([
    ask("/?x"),
    ask("/", { method: "HEAD" }),
    ...["POST", "PUT", "DELETE", "OPTIONS"].map((method) => ask("/", { method })),
    ...["/../package.json", "/buoy.js", "//page.js", "/constructor"].map((path) => ask(path)),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 405, 405, 405, 405, 404, 404, 404, 404]);
  expect(replies.slice(0, 2).map(({ body }) => body)).toEqual(["page.html", ""]);
  for (const { headers } of replies) expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; /);
});

test("control characters are spelt out, and a silent daemon is an error", async () => {
  const hostile = await serve(async (query) =>
    viewerOf({ addresses: [{ ...HOLDING, why: HOSTILE }] }, IDENTITY)(query),
  );
  const { addresses } = JSON.parse((await hostile.ask("/view.json?page=-1&search=%")).body);
  expect(addresses.rows).toEqual([]);
  expect(JSON.parse((await hostile.ask("/view.json?page=NaN")).body).addresses.rows[0].why.message).toBe(HOSTILE_SHOWN);
  expect((await (await serve(async () => undefined)).ask("/view.json")).status).toBe(503);
});

test("requests and connections past the limits are refused", async () => {
  const { server, port } = await serve();
  const eager = connect(port, "127.0.0.1");
  eager.write("GET /page.js HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(5 * LIMITS.burst));
  const codes = (await eager.toArray()).join("").match(/(?<=HTTP\/1\.1 )\d+/g);
  expect(codes.slice(0, LIMITS.burst)).toEqual(Array(LIMITS.burst).fill("200"));
  expect(codes.at(-1)).toBe("429");
  const idle = Array.from({ length: LIMITS.connections + 1 }, () => connect(port, "127.0.0.1").on("error", () => {}));
  await once(server, "drop");
  for (const socket of idle) socket.destroy();
});

test("of 10,000 Services a view has one page, with those that are amiss first", () => {
  const numbers = Array.from({ length: 10_000 }, (_, n) => n);
  const addressOf = (n: number) => `10.0.${n >> 8}.${n & 255}`;
  const services = {
    ...{ placer: "cp-1", pools: [], members: [], drained: [], warnings: [] },
    addresses: numbers.map((n) => ({ ...HOLDING, address: addressOf(n), holder: n === 7000 ? null : "cp-2" })),
    services: numbers.map((n) => ({
      service: `a/s${n}`,
      addresses: [addressOf(n)],
      ready: n !== 7000,
      why: "",
      fix: null,
    })),
  };
  const viewer = viewerOf({ addresses: [HOLDING], services }, IDENTITY);
  const view = viewer({ search: "", page: 0 });
  expect(view.addresses).toMatchObject({ total: 10_001, rows: { length: ROWS.aPage } });
  expect(view.addresses.rows.slice(0, 3).map(({ use }) => use)).toEqual(["VIP on the link", "a/s7000", "a/s0"]);
  expect(view.figures[1]).toEqual({ name: "Services ready", text: "9,999 of 10,000", tone: "warn" });
  expect(JSON.stringify(view).length).toBeLessThan(20_000);
  expect(viewer({ search: "", page: 999 }).addresses).toMatchObject({ first: 10_000, rows: [{ use: "a/s9999" }] });
  expect(viewer({ search: " CP-2  s9999 ", page: 3 }).addresses).toMatchObject({ page: 0, total: 1 });
});
