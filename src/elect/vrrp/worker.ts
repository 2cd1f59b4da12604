// The VRRP thread's entry point. Starting a script stalls the main thread for longer than an advert may be late.
import { parentPort, workerData } from "node:worker_threads";
import { type Group, type Instance, instancesOf } from "../../plan/vrrp/config.ts";
import { VrrpHost } from "./host.ts";
import { type FromVrrp, PULSE_EVERY_MS, type Setup, type ToVrrp, type Verdicts } from "./messages.ts";
import { Port } from "./port.ts";
import { Team, type TeamTools } from "./team.ts";

const MOST_MISSED_PULSES = 10;

const main = parentPort;
if (!main) throw new Error("this file is a part of buoy, and no program of its own");

const setup: Setup = workerData;
const tell = (message: FromVrrp): void => main.postMessage(message);
let teams: readonly Team[] = [];
let verdicts: Verdicts = { scripts: new Map(), isReluctant: false, isEarly: true };
let [generation, missed, told] = [0, 0, ""];
let isReportDue = false;

function review(): void {
  for (const team of teams) team.review();
  host.sweep();
}

function report(): void {
  isReportDue = false;
  const views = teams.flatMap((team) => team.views());
  const text = JSON.stringify([generation, views]);
  if (text !== told) tell({ kind: "views", generation, views });
  told = text;
}

const host: VrrpHost = new VrrpHost(review, (error) => {
  throw error;
});
const tools: TeamTools = {
  host,
  verdicts: () => verdicts,
  isAbandoned: () => missed >= MOST_MISSED_PULSES,
  // A report is of all instances, so those that move together share one, after their packets.
  onChange: () => {
    if (!isReportDue) setImmediate(report);
    isReportDue = true;
  },
};

/** An instance is the same if it has the same name or, failing that, the same place on the wire. */
function configure(groups: readonly Group[]): void {
  const [earlier, instances] = [teams, instancesOf(groups)];
  const spare = new Set(earlier.flatMap(({ ports }) => ports));
  const portFor = (instance: Instance): Port => {
    const isRenamed = ({ instance: { name, link, family, id } }: Port): boolean =>
      link === instance.link &&
      family === instance.family &&
      id === instance.id &&
      !instances.some((each) => each.name === name);
    const port =
      [...spare].find((each) => each.instance.name === instance.name) ??
      [...spare].find(isRenamed) ??
      new Port(instance, host, setup);
    spare.delete(port);
    port.instance = instance;
    return port;
  };
  generation++;
  host.follow(instances);
  teams = groups.map((group) => new Team(group.instances.map(portFor), tools));
  for (const team of teams) team.start(earlier);
  for (const team of earlier) {
    team.dissolve();
    for (const port of team.ports.filter((each) => spare.has(each))) {
      port.act({ kind: "withdraw" });
      if (team.state.role === "master" || team.state.role === "claiming") port.act({ kind: "advert", priority: 0 });
      port.close();
    }
  }
  host.sweep();
  host.virtualLinks.keepOnly(instances.flatMap(({ virtualLink }) => virtualLink?.name ?? []));
  report();
}

function setMissed(count: number): void {
  const was = tools.isAbandoned();
  missed = count;
  if (was !== tools.isAbandoned()) for (const team of teams) team.restand();
}

const housekeeping = setInterval(() => {
  setMissed(missed + 1);
  if (teams.some(({ ports }) => ports.some((port) => port.isRefused))) {
    host.read();
    review();
  }
  report();
  tell({ kind: "counts", counts: host.counts });
}, PULSE_EVERY_MS);

main.on("message", (message: ToVrrp) => {
  if (message.kind === "pulse") return setMissed(0);
  if (message.kind === "stop") {
    for (const team of teams) team.stop();
    report();
    clearInterval(housekeeping);
    for (const port of teams.flatMap(({ ports }) => ports)) port.close();
    host.close();
    return process.exit();
  }
  verdicts = message.verdicts;
  if (message.kind === "configure") configure(message.groups);
  else for (const team of teams) team.restand();
});
