// The BFD thread's entry point. However busy the main thread is, the packets go out on time.
import { parentPort, workerData } from "node:worker_threads";
import { MOST_MISSED_PULSES, PULSE_EVERY_MS, type ToBfd } from "./bfd-messages.ts";
import { BfdSessions } from "./bfd-sessions.ts";

const port = parentPort;
if (!port) throw new Error("this file is a part of buoy, and no program of its own");

const pulses: Int32Array = workerData;
const sessions = new BfdSessions(
  (report) => port.postMessage(report),
  (error) => {
    throw error;
  },
);

let [seen, missed] = [0, 0];
const watchdog = setInterval(() => {
  const count = Atomics.load(pulses, 0);
  missed = count === seen ? missed + 1 : 0;
  seen = count;
  sessions.suspend(missed >= MOST_MISSED_PULSES);
  sessions.mend();
}, PULSE_EVERY_MS);

port.on("message", (message: ToBfd) => {
  if (message.kind === "want") {
    sessions.want(message.paths);
    return;
  }
  clearInterval(watchdog);
  sessions.close(message.parked);
  port.close();
});
