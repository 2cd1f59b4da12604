// Throughput and connections a second through buoy's rules, beside HAProxy on the same host.
import { FORWARD, uses } from "../test/lab/balance-lab.ts";
import { type Host, Lab, type Process, until, VIP4 } from "../test/lab/lib/index.ts";

const [FRONT, BACK] = [8443, 6443];
const BIG_BYTES = 1 << 20;
const SECONDS = 3;

/** wrk's arguments and the path to ask for. */
const LOADS = {
  throughput: { name: "Throughput, 1 MiB answers on 12 connections", unit: "MiB/s", wrk: ["-c12"], path: "big" },
  connections: {
    name: "New connections, 30 at a time",
    unit: "a second",
    wrk: ["-c30", "-HConnection: close"],
    path: "",
  },
} as const;

type Load = keyof typeof LOADS;
type Contender = "buoy" | "haproxy";

/** Each trial's rate, and the requests that failed in all of them. */
export type BalanceResults = Record<Load, Record<Contender, { rates: number[]; errors: number }>>;

const TIMEOUTS = "timeout connect 5s\n timeout client 30s\n timeout server 30s";
/** HAProxy is also the web server, since it is quick and is there already. */
const SERVER = `global
 nbthread 1
 tune.bufsize ${BIG_BYTES + 65536}
defaults
 mode http
 ${TIMEOUTS}
frontend pages
 bind :${BACK}
 http-request return status 200 content-type text/plain file /run/big if { path /big }
 http-request return status 200
`;

/** As in kubeadm's guide, and with splicing, which spares it a copy. */
const proxy = (servers: readonly Host[]): string => `defaults
 mode tcp
 option splice-auto
 ${TIMEOUTS}
listen api
 bind :${FRONT}
 balance roundrobin
${servers.map(({ name, ipv4 }) => ` server ${name} ${ipv4}:${BACK} check\n`).join("")}`;

async function haproxy(host: Host, name: string, config: string, port: number): Promise<Process> {
  await host.writeFile(`/run/${name}.cfg`, config);
  const program = host.spawn(["haproxy", "-db", "-f", `/run/${name}.cfg`]);
  await until(() => host.run(["curl", "-sf", `http://127.0.0.1:${port}/`]).then(() => true));
  return program;
}

const STARTS: Record<Contender, (front: Host, servers: readonly Host[]) => Promise<unknown>> = {
  buoy(front, servers) {
    const named = servers.map(({ ipv4 }) => ipv4).join();
    front.buoy(["run", "--vip", VIP4, "--balance-port", `${FRONT}:${BACK}`, "--servers", named]);
    return uses(front, servers.length);
  },
  async haproxy(front, servers) {
    await front.run(`ip address add ${VIP4}/32 dev eth0`);
    await haproxy(front, "proxy", proxy(servers), FRONT);
  },
};

/**
 * In a lab of its own. In a shared one, what each contender's closed connections leave behind slows the other's for a
 * minute, and HAProxy would pay for connection tracking.
 */
async function runTrial(contender: Contender, results: BalanceResults): Promise<void> {
  const lab = await Lab.create();
  try {
    const [a, b, c, client] = await lab.hosts("a", "b", "c", "client");
    if ((await client.attempt("command -v haproxy && command -v wrk")).status !== 0)
      throw new Error("this needs haproxy and wrk: apt-get install haproxy wrk");
    for (const host of [a, b, c]) {
      await host.writeFile("/run/big", "x".repeat(BIG_BYTES));
      await haproxy(host, "server", SERVER, BACK);
    }
    await a.run(FORWARD);
    await STARTS[contender](a, [a, b, c]);
    for (const load of Object.keys(LOADS) as Load[]) {
      const { wrk, path } = LOADS[load];
      const said = await client.run(["wrk", "-t1", `-d${SECONDS}s`, ...wrk, `http://${VIP4}:${FRONT}/${path}`]);
      const result = results[load][contender];
      result.rates.push(Number(/Requests\/sec:\s+([\d.]+)/.exec(said)?.[1]));
      for (const line of said.match(/(?:Socket errors|Non-2xx or 3xx responses):.*/g) ?? [])
        for (const count of line.match(/ \d+\b/g) ?? []) result.errors += Number(count);
    }
  } finally {
    await lab.close();
  }
}

export async function measureBalance(trials: number): Promise<BalanceResults> {
  const empty = (): BalanceResults[Load] => ({ buoy: { rates: [], errors: 0 }, haproxy: { rates: [], errors: 0 } });
  const results: BalanceResults = { throughput: empty(), connections: empty() };
  for (let trial = 0; trial < trials; trial++)
    for (const contender of trial % 2 ? (["haproxy", "buoy"] as const) : (["buoy", "haproxy"] as const))
      await runTrial(contender, results);
  return results;
}

export function balanceTable(results: BalanceResults): string {
  const median = (rates: readonly number[]): number => rates.toSorted((a, b) => a - b)[rates.length >> 1] ?? Number.NaN;
  const rows = (Object.keys(LOADS) as Load[]).map((load) => {
    const { buoy, haproxy } = results[load];
    const cells = [buoy, haproxy].map(({ rates, errors }) => {
      const [middle, least, most] = [median(rates), Math.min(...rates), Math.max(...rates)].map(Math.round);
      return `${middle} ${LOADS[load].unit} (${least} to ${most}${errors > 0 ? `; ${errors} failed` : ""})`;
    });
    const ratio = median(buoy.rates) / median(haproxy.rates);
    return `| ${LOADS[load].name} | ${cells.join(" | ")} | ${ratio.toFixed(2)}${ratio >= 1 ? "" : ": **missed**"} |`;
  });
  return ["| Balancing | buoy | HAProxy | Ratio (target 1) |", "| --- | --- | --- | --- |", ...rows].join("\n");
}
