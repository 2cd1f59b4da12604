// `listen PORT` keeps connections open. `connect PORT ADDRESS KEEP_ALIVE_MS` opens one, and reports how it ends.
import { connect, createServer } from "node:net";
import { codeOf } from "../../../../src/base/errors.ts";
import { now } from "../../../../src/demo/clock.ts";

const [role, port, host, keepAliveMs] = process.argv.slice(2);

if (role === "listen") {
  // A client's reset is no failure of the listener's.
  createServer((socket) => socket.on("error", () => {}).resume()).listen(Number(port), () => console.log("ready"));
} else {
  const keepAliveInitialDelay = Number(keepAliveMs);
  const socket = connect({ host, port: Number(port), keepAlive: keepAliveInitialDelay > 0, keepAliveInitialDelay });
  const report = (how: string): void => {
    console.log(JSON.stringify({ at: now(), how }));
    socket.destroy();
  };
  socket.on("connect", () => console.log("ready"));
  socket.on("end", () => report("closed"));
  socket.on("error", (error) => report(codeOf(error) ?? error.message));
  socket.resume();
}
