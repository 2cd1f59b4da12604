/** A bad packet is a value, not an exception. `drop` is a short, fixed slug that metrics count by. */
export type Decoded<T> = { readonly ok: true; readonly packet: T } | { readonly ok: false; readonly drop: string };

export function decoded<T>(packet: T): Decoded<T> {
  return { ok: true, packet };
}

export function dropped(drop: string): Decoded<never> {
  return { ok: false, drop };
}
