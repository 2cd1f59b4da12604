// Takes the place of src/linux/sandbox.ts, since a process for each input would be too slow and would hide its coverage.
import { Engine } from "../../../src/doctor/read/ansible/jinja/engine.ts";
import type { Request } from "../../../src/doctor/read/ansible/jinja/protocol.ts";
import { answer } from "../../../src/doctor/read/ansible/jinja/variables.ts";

let engine: Engine | undefined;

export class Sandbox {
  async ask(request: Request): Promise<{ replies: unknown[] }> {
    engine ??= new Engine();
    return { replies: JSON.parse(JSON.stringify([...answer(JSON.parse(JSON.stringify(request)), engine)])) };
  }

  close(): void {}
}
