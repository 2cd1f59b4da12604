import { homeOf, KEYWORDS, meantBy, TOP, words } from "../../../../config/keepalived/keywords.ts";
import type { Statement } from "../../../../config/keepalived/syntax.ts";
import type { Text } from "../../../text/text.ts";
import type { Notes } from "../../notes.ts";

/** Without one of these there is no VIP. */
const VITAL = words("vrrp_instance interface virtual_router_id virtual_ipaddress");
/** These bear on no address. */
const COSMETIC = /^(router_id|debug|smtp_|notification_|enable_)/;

export function countUnknown(statements: readonly Statement[], block: string): number {
  const known = KEYWORDS.get(block);
  if (known === undefined) return 0;
  return statements.reduce(
    (count, { keyword, block: inner = [] }) => count + (known.has(keyword) ? countUnknown(inner, keyword) : 1),
    0,
  );
}

/** Working files hold much junk, and new releases add keywords, so a word that is near none is only listed. */
export function checkKeywords(statements: readonly Statement[], block: string, text: Text, notes: Notes): void {
  const known = KEYWORDS.get(block);
  if (known === undefined) return;
  for (const { keyword, line, block: inner = [] } of statements) {
    if (known.has(keyword)) checkKeywords(inner, keyword, text, notes);
    if (known.has(keyword) || /^include|\$/.test(keyword)) continue;
    const at = text.at(line);
    const home = homeOf(keyword);
    const meant = meantBy(keyword, block);
    if (home !== undefined) {
      const message = `${keyword} belongs ${home === TOP ? "at" : "in"} ${home}, and keepalived skips it here.`;
      const fix = "Move it there, or check the braces above it.";
      notes.flaw("setting-ignored", COSMETIC.test(keyword) ? "info" : "warning", at, message, fix);
    } else if (meant !== undefined) {
      const severity = VITAL.has(meant) ? "error" : COSMETIC.test(meant) ? "info" : "warning";
      notes.flaw(
        "setting-unknown",
        severity,
        at,
        `keepalived skips the unknown keyword ${keyword}.`,
        `Write ${meant}.`,
      );
    } else {
      notes.skip(at, "The line starts with no keyword of keepalived's that doctor knows.");
    }
  }
}
