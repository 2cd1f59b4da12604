// koffi's poll API is undocumented and has traps, so this is the only module that uses it.
import koffi from "koffi";
import { libc } from "./libc.ts";
import { MAX_READS } from "./socket.ts";

export interface Reader {
  /** Delivers what is queued now, up to a bound. A handler's exception goes to the caller. */
  drain(): void;
  close(): void;
}

const READABLE = { readable: true };

/**
 * Takes over `fd` and calls `readOne` whenever there is something to read, until it returns false for an empty
 * queue. `readOne` must read a pending socket error too, which clears it. It is told when its turn has just begun.
 */
export function startReader(
  fd: number,
  readOne: (isFirst: boolean) => boolean,
  onError: (error: unknown) => void,
): Reader {
  let open = true;
  let draining = false;

  function drain(): void {
    // A handler that drained again would overwrite the buffer that it is reading.
    if (draining) return;
    draining = true;
    try {
      for (let reads = 0; open && reads < MAX_READS; reads++) if (!readOne(reads === 0)) break;
    } finally {
      draining = false;
    }
  }

  // The first argument is libuv's status, although koffi's typings say that it is the events.
  function onPoll(status: unknown): void {
    try {
      // libuv stops a handle when its socket has an error, as after a link flap or an overflow.
      if (status !== 0) handle.start(READABLE, onPoll);
      drain();
    } catch (error) {
      // An exception that reaches koffi is lost, or surfaces later in unrelated code. That goes for onError's too.
      queueMicrotask(() => onError(error));
    }
  }

  // A handle that nothing refers to is collected, and stops without a word. koffi keeps onPoll, which keeps this.
  const handle = koffi.node.poll(fd, READABLE, onPoll);

  return {
    drain,
    close(): void {
      if (!open) return;
      open = false;
      handle.close();
      libc.close(fd);
    },
  };
}

export interface Watcher {
  /** Whether room to write is a reason to be called too. */
  wantRoom(isWanted: boolean): void;
  close(): void;
}

/** Takes over a stream's `fd`, and calls `onReady` when it can be read, has failed or, if wanted, can be written. */
export function startWatcher(fd: number, onReady: () => void, onError: (error: unknown) => void): Watcher {
  let open = true;
  let writable = false;

  // As in startReader.
  function onPoll(status: unknown): void {
    try {
      if (status !== 0) handle.start({ readable: true, writable }, onPoll);
      onReady();
    } catch (error) {
      queueMicrotask(() => onError(error));
    }
  }

  const handle = koffi.node.poll(fd, READABLE, onPoll);

  return {
    wantRoom(isWanted: boolean): void {
      if (!open || isWanted === writable) return;
      writable = isWanted;
      handle.start({ readable: true, writable }, onPoll);
    },
    close(): void {
      if (!open) return;
      open = false;
      handle.close();
      libc.close(fd);
    },
  };
}
