import { familyOf, type Ip } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError, UsageError } from "../../base/errors.ts";
import { decodeText } from "../../base/text.ts";
import type { ConfiguredPeer, RoutingSettings } from "../../config/settings.ts";
import { MAX_PASSWORD_BYTES } from "../../config/values/bgp.ts";
import { readAtMost } from "../../linux/read-file.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { BgpPeer } from "../../proto/bgp/types.ts";

const MAX_FILE_BYTES = 4096;

/** The peers of the settings, with what only the host can tell: their passwords, and the router ID's link. */
export class OwnPeers {
  /** A file has turned bad, and its last good password stands. */
  problem: Problem | undefined;
  readonly #settings: RoutingSettings;
  readonly #passwords = new Map<string, string>();
  readonly #routerId: Ip | undefined;

  /** Throws a UsageError for a file or a link that cannot be used. */
  constructor(settings: RoutingSettings, netlink: Rtnetlink, vips: readonly Ip[]) {
    this.#settings = settings;
    for (const { passwordFile } of settings.peers)
      if (passwordFile) this.#passwords.set(passwordFile, readPassword(passwordFile));
    const { routerId, routerLink } = settings;
    this.#routerId = routerId ?? (routerLink === undefined ? undefined : addressOf(routerLink, netlink, vips));
  }

  get routerId(): Ip | undefined {
    return this.#routerId;
  }

  get all(): BgpPeer[] {
    return this.#settings.peers.map(({ passwordFile, ...peer }: ConfiguredPeer) => ({
      ...peer,
      routerId: this.#routerId,
      password: passwordFile ? this.#passwords.get(passwordFile) : peer.password,
    }));
  }

  reread(): void {
    this.problem = undefined;
    for (const path of this.#passwords.keys()) {
      try {
        this.#passwords.set(path, readPassword(path));
      } catch (error) {
        if (!(error instanceof OperatorError)) throw error;
        this.problem = { id: "bgp-password", message: `${error.message}, so the last one stands`, fix: error.fix };
      }
    }
  }
}

/** One line. Its end, a BOM and spaces around it are no part of it. */
export function parsePassword(bytes: Uint8Array): string | undefined {
  const text = decodeText(bytes)?.trim();
  return text && !/[\r\n\0]/.test(text) && Buffer.byteLength(text) <= MAX_PASSWORD_BYTES ? text : undefined;
}

function readPassword(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readAtMost(path, MAX_FILE_BYTES);
  } catch (error) {
    throw new UsageError(`cannot read the BGP password in ${path} (${codeOf(error) ?? messageOf(error)})`, {
      fix: "Check the path, and the file's owner and mode.",
    });
  }
  const password = parsePassword(bytes);
  if (password !== undefined) return password;
  throw new UsageError(`${path} does not hold a BGP password`, {
    fix: `Write the password alone, as one line of 1 to ${MAX_PASSWORD_BYTES} bytes.`,
  });
}

function addressOf(name: string, netlink: Rtnetlink, vips: readonly Ip[]): Ip {
  const link = netlink.links().find((each) => each.name === name);
  const address = (link ? netlink.addresses(link.index) : []).find(
    ({ ip, scope, deprecated }) => familyOf(ip) === 4 && scope !== "host" && !deprecated && !vips.includes(ip),
  );
  if (address) return address.ip;
  throw new UsageError(`bgp_routerinterface: ${link ? `${name} has no IPv4 address` : `there is no link ${name}`}`, {
    fix: "Name another link, or remove the variable: the router ID is then the node's address.",
  });
}
