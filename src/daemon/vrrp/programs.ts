// keepalived's rules for scripts: who runs them, and who may be able to change them.
import type { VrrpConfig } from "../../config/keepalived/read.ts";
import type { Account, Command } from "../../config/keepalived/scripts.ts";
import { quote, type Report, type Source } from "../../config/report.ts";
import { readAtMost } from "../../linux/read-file.ts";
import {
  findGroup,
  findProgram,
  findUser,
  type Identity,
  mayBecome,
  openToOthers,
  ownIdentity,
  type Program,
} from "../../linux/scripts.ts";

const USUAL_USER = "keepalived_script";
const MOST_SCRIPT_BYTES = 65_536;
const STEERS_KEEPALIVED =
  /^[^#\n]{0,200}\b((stop|start|restart|pkill|killall)\b[^#\n]{1,30}keepalived|keepalived(\.service)? +(stop|start|restart))\b/m;

/** Many guides' checks give the address up by stopping keepalived, and leave the weight too small to do it. */
function steersKeepalived(path: string, words: readonly string[]): boolean {
  if (STEERS_KEEPALIVED.test(words.join(" "))) return true;
  try {
    const bytes = readAtMost(path, MOST_SCRIPT_BYTES);
    return !bytes.includes(0) && STEERS_KEEPALIVED.test(bytes.toString());
  } catch {
    return false;
  }
}

function identify({ user, group }: Account, at: Source, report: Report): Identity | undefined {
  const found = findUser(user);
  const gid = group === undefined ? found?.gid : findGroup(group);
  if (found && gid !== undefined) return { uid: found.uid, gid };
  const message = found ? `/etc/group has no ${quote(group ?? "")}` : `/etc/passwd has no user ${quote(user)}`;
  report.error(at, message, "Create it. If the word is meant as an argument, put the whole command in double quotes.");
  return undefined;
}

/** keepalived goes on without a script that it may not run. That would hide a dead server, so here it is an error. */
export function findPrograms(config: VrrpConfig, report: Report): Map<Command, Program> {
  const { scripts, notifiers, scriptAccount, hasScriptSecurity } = config;
  const told = [...notifiers.values()].flatMap((each) =>
    Object.values(each).filter((value) => typeof value === "object"),
  );
  const commands = [...scripts.map(({ command }) => command), ...told];
  const programs = new Map<Command, Program>();
  if (commands.length === 0) return programs;
  const usual = scriptAccount
    ? identify(scriptAccount, scriptAccount.at, report)
    : (findUser(USUAL_USER) ?? ownIdentity());
  for (const command of commands) {
    const { words, account, at } = command;
    const identity = account ? identify(account, at, report) : usual;
    const path = findProgram(words[0] ?? "");
    if (!path) report.error(at, `${quote(words[0] ?? "")} is not an executable file`, "Check the path, and its mode.");
    if (!path || !identity) continue;
    const open = identity.uid === 0 || identity.gid === 0 ? openToOthers(path) : undefined;
    if (open) {
      const message = `it would run as root, and others than root can change ${quote(open)}`;
      report[hasScriptSecurity ? "error" : "warn"](
        at,
        message,
        "Give that to root with mode 755, or run it as another user.",
      );
    }
    if (steersKeepalived(path, words)) {
      const fix = "Take that out. To give the address up, exit with 1 from a tracked script that has no weight.";
      report.warn(at, "it seems to stop or start keepalived, which no longer holds the address", fix);
    }
    if (!mayBecome(identity)) {
      const fix = "Add SETUID, SETGID and KILL to buoy's capabilities, or write script_user root.";
      report.error(at, `buoy may not start it as user ${identity.uid}`, fix);
    }
    programs.set(command, { ...identity, path, words });
  }
  return programs;
}
