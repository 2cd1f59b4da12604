import { once } from "node:events";
import { createServer as httpServer } from "node:http";
import { createServer as httpsServer } from "node:https";
import { type AddressInfo, type Server, type Socket, createServer as tcpServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { CA, certify, OTHER_CA, SERVING } from "../kube/testing/pki.ts";
import { trusting, tryPort, tryUrl } from "./reach.ts";

const HOST = "127.0.0.1";
const PATIENT_MS = 10_000;

async function serve(server: Server, scheme = "http") {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, HOST), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const { port } = server.address() as AddressInfo;
  /** Waits until the server has had `count` connections and the client has closed them all. */
  const closed = (count: number) =>
    vi.waitFor(() => expect(sockets.map((s) => s.destroyed)).toEqual(Array(count).fill(true)), PATIENT_MS);
  return { port, url: new URL(`${scheme}://${HOST}:${port}/readyz?verbose`), closed };
}

test("an open port is well, and the connection is not kept", async () => {
  const { port, closed } = await serve(tcpServer((socket) => socket.resume()));
  expect(await tryPort(HOST, port, PATIENT_MS)).toBeUndefined();
  await closed(1);
});

test("a server that has stopped refuses", async () => {
  const server = tcpServer();
  const { port, url } = await serve(server);
  await once(server.close(), "close");
  expect(await tryPort(HOST, port, PATIENT_MS)).toBe("connection refused");
  expect(await tryUrl(url, undefined, PATIENT_MS)).toBe("connection refused");
});

test.each([
  [200, undefined],
  [204, undefined],
  [300, "status 300"],
  [302, "status 302"],
  [403, "status 403"],
  [500, "status 500"],
])("status %i gives %s after one GET", async (status, fault) => {
  const requests: string[] = [];
  const server = httpServer(({ method, url }, response) => {
    requests.push(`${method} ${url}`);
    response.writeHead(status, { location: "/elsewhere" }).end();
  });
  expect(await tryUrl((await serve(server)).url, undefined, PATIENT_MS)).toBe(fault);
  expect(requests).toEqual(["GET /readyz?verbose"]);
});

test("each check reads a long answer on a connection of its own", async () => {
  const { url, closed } = await serve(httpServer((_, response) => response.end(Buffer.alloc(1 << 20))));
  expect(await tryUrl(url, undefined, PATIENT_MS)).toBeUndefined();
  expect(await tryUrl(url, undefined, PATIENT_MS)).toBeUndefined();
  await closed(2);
});

test("a silent server is no answer, and the connection is not kept", async () => {
  const { url, closed } = await serve(tcpServer((socket) => socket.resume()));
  expect(await tryUrl(url, undefined, 200)).toBe("no answer");
  await closed(1);
});

test("a body that trickles for ever does not extend the time allowed", async () => {
  const server = httpServer((_, response) => {
    const timer = setInterval(() => response.write("."), 20);
    response.on("close", () => clearInterval(timer));
  });
  expect(await tryUrl((await serve(server)).url, undefined, 200)).toBe("no answer");
});

test.each([
  ["nothing", "", "ECONNRESET"],
  ["half a body", "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nok", "ECONNRESET"],
  ["another protocol", "SSH-2.0-OpenSSH\r\n", "HPE_INVALID_CONSTANT"],
])("a server that sends %s and hangs up is not well", async (_, answer, fault) => {
  const { url } = await serve(tcpServer((socket) => socket.once("data", () => socket.end(answer))));
  expect(await tryUrl(url, undefined, PATIENT_MS)).toBe(fault);
});

test("https needs the right CA and the right name", async () => {
  const secure = async (pair: typeof CA) =>
    (
      await serve(
        httpsServer(pair, (_, response) => response.end()),
        "https",
      )
    ).url;
  const url = await secure(certify("server", { issuer: CA, names: `IP:${HOST}` }));
  const trust = trusting(CA.cert);
  expect(await tryUrl(url, trust, PATIENT_MS)).toBeUndefined();
  expect(await tryUrl(url, undefined, PATIENT_MS)).toBe("UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  expect(await tryUrl(url, trusting(OTHER_CA.cert), PATIENT_MS)).toBe("UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  expect(await tryUrl(await secure(SERVING), trust, PATIENT_MS)).toBe("ERR_TLS_CERT_ALTNAME_INVALID");
});
