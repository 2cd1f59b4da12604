import { pause } from "../kube/waiting.ts";
import { runNft } from "../linux/nft.ts";

/** How long the elements of such a table should last: three renewals, and one to spare for a busy host. */
export const TABLE_LIFE_SECONDS = 12;
const RENEW_EVERY_MS = 3000;
const REST_MS = 100;

/**
 * An nftables table whose rules act only while their set elements last. Writing it again and again renews those, and
 * undoes a flush or an edit too.
 */
export class LeasedTable {
  /** Why the last write failed. */
  failure: string | undefined;
  readonly #table: string;
  readonly #onWritten: () => void;
  readonly #closing = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #work: Promise<void> | undefined;
  #wanted: string | undefined;
  /** Null until the first write, since an earlier process may have left anything. */
  #written: string | undefined | null = null;

  constructor(table: string, onWritten: () => void) {
    this.#table = table;
    this.#onWritten = onWritten;
  }

  get isCurrent(): boolean {
    return this.#written === this.#wanted && this.failure === undefined;
  }

  /** Undefined removes the table. */
  want(body: string | undefined): void {
    this.#wanted = body;
    this.#timer ??= setInterval(() => (this.#wanted !== undefined || !this.isCurrent) && this.#start(), RENEW_EVERY_MS);
    if (body !== this.#written) this.#start();
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closing.abort();
    await this.#work;
    this.#wanted = undefined;
    if (!this.isCurrent) await this.#write();
  }

  #start(): void {
    if (this.#closing.signal.aborted) return;
    this.#work ??= this.#write()
      .then(() => {
        this.#onWritten();
        return pause(REST_MS, this.#closing.signal);
      })
      .finally(() => {
        this.#work = undefined;
        if (this.#wanted !== this.#written) this.#start();
      });
  }

  async #write(): Promise<void> {
    const [table, body] = [this.#table, this.#wanted];
    // Declaring the table first lets it be deleted whether or not it is there, all in one transaction.
    const removal = `table ${table}\ndelete table ${table}\n`;
    this.failure = await runNft(body === undefined ? removal : `${removal}table ${table} {\n${body}\n}\n`);
    this.#written = body;
  }
}
