// buoy and BIRD as the speaker on a node, behind one interface, and the router that they talk to.
import { type Host, type Process, until } from "../test/lab/lib/index.ts";
import { type Router, startRouter } from "../test/lab/lib/routers/index.ts";

export interface Mode {
  readonly bfd: boolean;
  readonly graceful: boolean;
}

export interface Speaker {
  readonly host: Host;
  start(): Promise<void>;
  /** As for an upgrade. */
  stop(): Promise<void>;
}

const [NODE_AS, ROUTER_AS, ROUTER] = [65000, 64512, "198.18.0.1"];
const [CONFIG, SOCKET] = ["/run/speaker.conf", "/run/speaker.ctl"];

/** Its sessions are in the order of `hosts`. */
export function routerFor(top: Host, hosts: readonly Host[], mode: Mode, kernel: boolean): Promise<Router> {
  const bfd = mode.bfd ? { intervalMs: 50, multiplier: 3 } : undefined;
  const each = { as: NODE_AS, bfd, gracefulRestart: mode.graceful, families: [4] as const };
  const neighbours = hosts.map((host) => ({ address: host.ipv4, ...each }));
  return startRouter("bird", top, { as: ROUTER_AS, neighbours, kernel });
}

/** Waits until the router would notice a silence of 150 ms on every session. */
export async function isWatching(router: Router): Promise<void> {
  const fast = async (): Promise<number | undefined> =>
    (await router.command("show bfd sessions")).match(/ Up .* 0\.050 +0\.150/g)?.length;
  await until(async () => (await fast()) === router.plan.neighbours.length, { what: "BFD at 3 x 50 ms", everyMs: 100 });
}

export function buoySpeaker(host: Host, args: readonly string[], { bfd, graceful }: Mode): Speaker {
  const peering = ["--bgp-as", `${NODE_AS}`, "--bgp-peer", `${ROUTER} as=${ROUTER_AS} families=own`];
  const options = [...(bfd ? ["--bgp-bfd", "3x50ms"] : []), ...(graceful ? ["--bgp-graceful-restart", "120s"] : [])];
  let daemon: Process | undefined;
  return {
    host,
    async start(): Promise<void> {
      daemon = host.buoy(["run", ...args, ...peering, ...options]);
    },
    async stop(): Promise<void> {
      await daemon?.stop();
    },
  };
}

export async function birdSpeaker(host: Host, addresses: readonly string[], { bfd, graceful }: Mode): Promise<Speaker> {
  await host.writeFile(
    CONFIG,
    `router id ${host.ipv4};
    protocol device {}
    protocol bfd { interface "*" { interval 50 ms; multiplier 3; }; }
    protocol static { ipv4; ${addresses.map((address) => `route ${address}/32 blackhole;`).join("\n")} }
    protocol bgp {
      local as ${NODE_AS}; neighbor ${ROUTER} as ${ROUTER_AS}; connect delay time 0; connect retry time 1;
      bfd ${bfd ? "on" : "off"}; graceful restart ${graceful ? "on" : "off"}; ipv4 { import none; export all; };
    }`,
  );
  let daemon: Process | undefined;
  return {
    host,
    async start(): Promise<void> {
      daemon = host.spawn(["bird", "-f", "-c", CONFIG, "-s", SOCKET, ...(graceful && daemon ? ["-R"] : [])]);
    },
    async stop(): Promise<void> {
      await host.run(["birdc", "-s", SOCKET, graceful ? "graceful restart" : "down"]);
      await daemon?.exited();
    },
  };
}
