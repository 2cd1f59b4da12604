import { libc } from "./libc.ts";
import { startReader } from "./poll.ts";
import { check } from "./socket.ts";

export interface Alarm {
  /** Rings once, that long from now, in place of any time set before. */
  set(ms: number): void;
  close(): void;
}

const CLOCK_MONOTONIC = 1;
const TFD_NONBLOCK_CLOEXEC = 0o4000 | 0o2000000;

/**
 * A timerfd. Node's timers count whole milliseconds, and still wake the process for one that was cancelled,
 * which is what each hello does to a standby's.
 */
export function openAlarm(onRing: () => void, onError: (error: unknown) => void): Alarm {
  const fd = check(libc.timerfdCreate(CLOCK_MONOTONIC, TFD_NONBLOCK_CLOEXEC), { action: "create a timer" });
  const setting = new Uint32Array(8); // struct itimerspec: no interval, then seconds and nanoseconds of 64 bits each
  const rings = Buffer.alloc(8);
  const attempt = { action: "set a timer" };
  let open = true;
  const reader = startReader(
    fd,
    () => {
      if (libc.read(fd, rings, rings.length) > 0) onRing();
      return false;
    },
    onError,
  );
  return {
    set(ms: number): void {
      if (!open) return;
      // Zero would disarm it.
      const microseconds = Math.max(1, Math.ceil(ms * 1000));
      setting[4] = microseconds / 1e6;
      setting[6] = (microseconds % 1e6) * 1000;
      check(libc.timerfdSettime(fd, 0, setting, null), attempt);
    },
    close(): void {
      open = false;
      reader.close();
    },
  };
}
