import { vi } from "vitest";
import type { Call, MockApi } from "./mock-api.ts";

export function object(name: string, version: number, rest: object = {}, namespace?: string): object {
  return { ...rest, metadata: { name, namespace, resourceVersion: String(version) } };
}

/** Makes a mock serve one collection in pages, and hand its watches to the test. */
export class MockCollection {
  items: object[];
  version = 10;
  /** Answers a call in the collection's place, by returning true. */
  intercept: (call: Call) => boolean = () => false;
  readonly lists: Call[] = [];
  readonly watches: Call[] = [];

  constructor(api: MockApi, items: object[]) {
    this.items = items;
    api.handle = (call) => {
      if (this.intercept(call)) return;
      (call.query.watch ? this.watches : this.lists).push(call);
      if (call.query.watch) return call.response.flushHeaders();
      const start = Number(call.query.continue ?? 0);
      const end = start + Number(call.query.limit);
      const metadata = { resourceVersion: String(this.version), continue: end < this.items.length ? String(end) : "" };
      call.reply(200, { metadata, items: this.items.slice(start, end) });
    };
  }

  /** Waits for the nth watch, counting from 1. */
  async watch(n: number) {
    const call = await vi.waitUntil(() => this.watches[n - 1], { timeout: 10_000, interval: 5 });
    const send = (type: string, object: unknown) => call.response.write(`${JSON.stringify({ type, object })}\n`);
    return { ...call, send };
  }
}
