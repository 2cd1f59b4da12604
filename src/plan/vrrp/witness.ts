// Before taking an address, ask whether another kernel still answers for it. A broadcast finds a MAC, and only an
// answer to unicast shows life, since a switch may answer broadcasts from its cache. Probes are counted, not timed.
import type { Mac } from "../../base/address.ts";

export const PROBES = 3;
const MOST_SUSPECTS = 4;
/** A master that hears our advert lets go within milliseconds. One that does not is asked at a pace that can last. */
const QUICK = { waitsMs: [3, 32], gapMs: 4, left: PROBES, sweeps: 0 } as const;
const SLOW = { waitMs: 250, gapMs: 20, left: PROBES, sweeps: 1 } as const;

export interface Witness {
  /** When to send the next probe or, with none left, to conclude. */
  readonly at: number;
  readonly gapMs: number;
  readonly left: number;
  /** Broadcasts to follow, for a holder that came while we watched another. */
  readonly sweeps: number;
  readonly suspects: readonly Mac[];
  /** Whom the last probe went to. Undefined while none is out. */
  readonly asked: readonly Mac[] | undefined;
  readonly holder: Mac | undefined;
  readonly answers: number;
  readonly isSilent: boolean;
}

export const SILENT: Witness = {
  at: Number.POSITIVE_INFINITY,
  gapMs: QUICK.gapMs,
  left: 0,
  sweeps: 0,
  suspects: [],
  asked: undefined,
  holder: undefined,
  answers: 0,
  isSilent: true,
};

/** Ends its probes at `verdictAt`, so that it delays no takeover from a dead host. */
export function witnessBy(verdictAt: number, gapMs: number): Witness {
  return { ...SILENT, at: verdictAt - PROBES * gapMs, gapMs, left: PROBES, isSilent: false };
}

/** Asks the holder again, later each time that it has answered. */
export function askAgain(witness: Witness, now: number): Witness {
  const waitMs = QUICK.waitsMs[witness.answers - 1];
  const { gapMs, left, sweeps } = waitMs === undefined ? SLOW : QUICK;
  const suspects = waitMs === undefined && witness.holder ? [witness.holder] : witness.suspects;
  return { ...witness, at: now + (waitMs ?? SLOW.waitMs), gapMs, left, sweeps, suspects, asked: undefined };
}

/** The holder has had time to hear us, and stays. */
export function isLasting({ answers, isSilent }: Witness): boolean {
  return !isSilent && answers > QUICK.waitsMs.length;
}

/** For a holder to which we have just yielded. */
export function witnessOf(holder: Mac, now: number): Witness {
  return askAgain({ ...SILENT, holder, answers: QUICK.waitsMs.length + 1, isSilent: false }, now);
}

/** For when `at` has come. Returns whom to probe, where undefined is everyone. */
export function advance(witness: Witness, now: number): readonly [Witness, readonly (Mac | undefined)[]] {
  const { left, sweeps, suspects, gapMs } = witness;
  if (left + sweeps === 0) return [SILENT, []];
  // Late timers do not add up, and yet after a pause each probe has time to be answered.
  const at = Math.max(witness.at + gapMs, now + gapMs / 2);
  if (left === 0) return [{ ...witness, at, sweeps: sweeps - 1, asked: [] }, [undefined]];
  return [{ ...witness, at, left: left - 1, asked: suspects }, suspects.length > 0 ? suspects : [undefined]];
}

/** After a proof of life, `at` is never, until `askAgain`. */
export function sight(witness: Witness, mac: Mac, isAnswer: boolean, now: number): Witness {
  const { asked, suspects, left, isSilent } = witness;
  if (isSilent) return { ...witnessBy(now + PROBES * QUICK.gapMs, QUICK.gapMs), suspects: [mac] };
  if (isAnswer && asked?.includes(mac))
    return { ...witness, at: Number.POSITIVE_INFINITY, asked: undefined, holder: mac, answers: witness.answers + 1 };
  // The first probe of a takeover is always a broadcast, so what is seen before it is not needed.
  const isEarly = asked === undefined && witness.holder === undefined && suspects.length === 0;
  if (isEarly || suspects.includes(mac) || suspects.length === MOST_SUSPECTS) return witness;
  return { ...witness, suspects: [...suspects, mac], left: Math.max(left, PROBES - 1) };
}
