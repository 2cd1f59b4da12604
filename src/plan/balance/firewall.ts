/** What is known of the host's firewall, which buoy can neither change nor outvote. */
export type Firewall =
  | { readonly kind: "open" }
  /** Nothing is forwarded until `until`, and then one connection on trial. */
  | { readonly kind: "shut"; readonly until: number; readonly waitMs: number };

export const OPEN: Firewall = { kind: "open" };

/** A trial that fails costs one client a second, so they grow rare. */
const WAIT_MS = { first: 3000, longest: 300_000 };

/** `grew` says whether a counter of the table has risen since the last step. */
export function stepFirewall(firewall: Firewall, grew: (counter: string) => boolean, now: number): Firewall {
  if (grew("answered_out")) return firewall.kind === "shut" && now < firewall.until ? firewall : OPEN;
  const dropped = grew("answered_in") || (grew("asked_in") && !grew("asked_out"));
  if (!dropped || (firewall.kind === "shut" && now < firewall.until)) return firewall;
  const waitMs = firewall.kind === "open" ? WAIT_MS.first : Math.min(2 * firewall.waitMs, WAIT_MS.longest);
  return { kind: "shut", until: now + waitMs, waitMs };
}
