import { parseCidr, type Range } from "../../base/range.ts";
import { accept, quote, refuse } from "../report.ts";
import { listOf } from "./basic.ts";

/** The kernel's limit for a link's name. */
const MAX_NAME = 15;

export interface Vlan {
  /** `parent.tag`. */
  readonly name: string;
  readonly parent: string;
  readonly tag: number;
}

export interface AllowedVlan extends Vlan {
  /** Where replies are to leave by this link. */
  readonly subnet: Range | undefined;
}

export function parseVlan(text: string): Vlan | undefined {
  const [, parent, digits] = (text.length <= MAX_NAME && /^(\w[\w.-]*)\.([1-9]\d{0,3})$/.exec(text)) || [];
  return parent && Number(digits) < 4095 ? { name: text, parent, tag: Number(digits) } : undefined;
}

export const vlans = listOf<AllowedVlan>({
  placeholder: "vlan",
  parse(text) {
    const [name = "", ...rest] = text.split("=");
    const [vlan, subnet] = [parseVlan(name), parseCidr(rest.join("="))];
    const fix = `Write eth0.100 or eth0.100=192.0.2.0/24, with a tag from 1 to 4094 and a name of at most ${MAX_NAME} characters.`;
    if (!vlan || (rest.length > 0 && !subnet)) return refuse(`${quote(text)} is not a VLAN link`, fix);
    return accept({ ...vlan, subnet });
  },
});
