import { mkdtempSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { Child } from "../../../src/demo/child.ts";
import { PROJECT } from "./project.ts";

const AGENTS = {
  ping: "src/demo/agent.ts",
  frames: "test/lab/lib/agent/frames.ts",
  tcp: "test/lab/lib/agent/tcp.ts",
  page: "test/lab/lib/agent/page.ts",
  relay: "test/lab/lib/agent/relay.ts",
  echo: "test/lab/lib/agent/echo.ts",
  chorus: "test/lab/lib/agent/chorus.ts",
  flood: "test/lab/lib/agent/flood.ts",
  visitor: "test/lab/lib/agent/visitor.ts",
};

export type AgentName = keyof typeof AGENTS;

/** A folder that is removed however this process ends. */
export class Scratch {
  readonly path = mkdtempSync(join(tmpdir(), "buoy-lab-"));
  // The second try is for files that a dying process made during the first.
  readonly #janitor = new Child(["sh", "-c", 'read -r _; rm -rf "$0" 2>&- || { sleep 1; rm -rf "$0"; }', this.path]);
  readonly #agents = new Map<string, Promise<string>>();

  constructor() {
    symlinkSync(join(PROJECT, "node_modules"), join(this.path, "node_modules"));
  }

  /** The path of one of the small programs that run inside hosts, bundled on first use. */
  agent(name: AgentName): Promise<string> {
    const outfile = join(this.path, `${name}.mjs`);
    const entryPoints = [join(PROJECT, AGENTS[name])];
    const bundled =
      this.#agents.get(name) ??
      build({ entryPoints, outfile, bundle: true, format: "esm", platform: "node", external: ["koffi"] }).then(
        () => outfile,
      );
    this.#agents.set(name, bundled);
    return bundled;
  }

  async remove(): Promise<void> {
    this.#janitor.endInput();
    await this.#janitor.ended;
  }
}
