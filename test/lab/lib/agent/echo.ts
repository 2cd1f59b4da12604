// `serve NAME PORT...` greets each client with `NAME:PORT`, then echoes.
// `count ADDRESS PORT N` connects N times, and prints how often each greeting or error came.
// `hold ADDRESS PORT N EVERY_MS` keeps N connections, idle if EVERY_MS is 0, and prints each one's start and end.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { codeOf } from "../../../../src/base/errors.ts";

const [role, subject = "", ...numbers] = process.argv.slice(2);
const [port = 0, times = 0, everyMs = 0] = numbers.map(Number);

function greeted(timeoutMs: number): Promise<[Socket, string]> {
  const socket = connect({ host: subject, port });
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, [socket, "timeout"]);
    const finish = (outcome: string): void => {
      clearTimeout(timer);
      resolve([socket, outcome]);
    };
    socket.once("data", (data) => finish(String(data))).on("error", (error) => finish(codeOf(error) ?? "error"));
  });
}

if (role === "serve") {
  for (const each of numbers) {
    const server = createServer((socket) => {
      socket.on("error", () => {}).write(`${subject}:${each}`);
      socket.pipe(socket);
    });
    await once(server.listen(Number(each)), "listening");
  }
  console.log("ready");
} else {
  const counts: Record<string, number> = {};
  for (let made = 0; made < times; made++) {
    const [socket, outcome] = await greeted(8000);
    counts[outcome] = (counts[outcome] ?? 0) + 1;
    if (role === "count") socket.destroy();
    else socket.on("close", () => console.log(`ended ${outcome}`)).resume();
    if (everyMs > 0) setInterval(() => socket.writable && socket.write("."), everyMs);
  }
  console.log(JSON.stringify(counts));
}
