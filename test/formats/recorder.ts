import type { Buoy, Host } from "../lab/lib/index.ts";
import { until } from "../lab/lib/index.ts";
import type { ServiceLab } from "../lab/lib/services/index.ts";
import { reset } from "../lab/lib/services/reset.ts";

export const PATIENCE = { withinMs: 60_000, everyMs: 100 };

/** Loaded into a command, it prints both sides of its talk with the daemon. */
const LISTENER = `
const net = require("node:net");
const { connect } = net;
net.connect = (...args) => {
  const [socket, talk] = [connect(...args), { request: "", reply: "" }];
  const { write } = socket;
  socket.write = (text) => ((talk.request += text), write.call(socket, text));
  socket.on("data", (chunk) => {
    talk.reply += chunk;
    if (talk.reply.endsWith("\\n")) require("node:fs").writeSync(2, "talk " + JSON.stringify(talk) + "\\n");
  });
  return socket;
};
require("node:module").syncBuiltinESMExports();
`;

interface Stored {
  readonly metadata: { readonly name: string; readonly annotations?: Readonly<Record<string, string>> };
}

/** Runs the release that is being recorded. */
export class Recorder {
  readonly site: ServiceLab;
  readonly kubeconfig: string;
  readonly keep: (file: string, value: unknown) => void;
  /** The last exchange on the control socket, for each request. */
  readonly talks = new Map<string, { request: unknown; reply: unknown }>();
  readonly #program: string | undefined;
  readonly #daemons: Buoy[] = [];

  constructor(site: ServiceLab, kubeconfig: string, program: string | undefined, keep: Recorder["keep"]) {
    this.site = site;
    this.kubeconfig = kubeconfig;
    this.keep = keep;
    this.#program = program;
  }

  start(host: Host, ...args: string[]): Buoy {
    const daemon = host.buoy(["run", ...args], { program: this.#program });
    this.#daemons.push(daemon);
    return daemon;
  }

  /** Runs a command on a node until it succeeds, and returns what it prints. */
  async command(host: Host, ...args: string[]): Promise<string> {
    await host.writeFile("/run/listener.cjs", LISTENER);
    const env = { NODE_OPTIONS: "--require=/run/listener.cjs" };
    const succeeds = async (): Promise<string> => {
      const { status, stdout, stderr } = await host.cli(args, { program: this.#program, env });
      if (status !== 0) throw new Error(stderr || stdout);
      for (const [, line = ""] of stderr.matchAll(/^talk (.*)$/gm)) {
        const { request, reply } = JSON.parse(line);
        this.talks.set(request, { request: JSON.parse(request), reply: JSON.parse(reply) });
      }
      return stdout;
    };
    return until(succeeds, { ...PATIENCE, what: `buoy ${args.join(" ")}` });
  }

  metrics(host: Host): Promise<string> {
    return host.run(["curl", "-sS", "http://127.0.0.1:2112/metrics"]);
  }

  /** Waits until these objects, as JSON, match. */
  objects(path: string, wanted: RegExp): Promise<Stored[]> {
    const listed = async (): Promise<Stored[] | false> => {
      const all = await this.site.api.list<Stored>(path);
      const ours = all.filter(({ metadata }) => !/^(apiserver-|kubernetes$)/.test(metadata.name));
      const plain = JSON.stringify(ours, (key, value) => (key === "managedFields" ? undefined : value));
      return wanted.test(plain) && JSON.parse(plain);
    };
    return until(listed, { ...PATIENCE, what: `${path} to match ${wanted}` });
  }

  async clear(): Promise<void> {
    await Promise.all(this.#daemons.splice(0).map((daemon) => daemon.stop()));
    await reset(this.site);
  }
}
