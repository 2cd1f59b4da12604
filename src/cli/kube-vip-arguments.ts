import { flagsOf } from "../config/flags.ts";

const COMMANDS = ["manager", "service", "manifest", "kubeadm", "version"];
const KINDS = ["pod", "daemonset", "rbac", "init", "join"];

/**
 * kube-vip takes its flags also before the command, as in `--log 5 manager`, and `service` is an older name of its
 * daemon. Any line that is not kube-vip's is returned as it is.
 */
export function commandFirst(args: readonly string[]): string[] {
  const takesValue = (argument: string): boolean =>
    flagsOf("manager").some(({ name, short, isSwitch }) => !isSwitch && [`--${name}`, `-${short}`].includes(argument));
  let at = 0;
  while (args[at]?.startsWith("-")) at += takesValue(args[at] ?? "") ? 2 : 1;
  const [command = "", kind = ""] = args.slice(at);
  if (!COMMANDS.includes(command)) return [...args];
  const words = [command === "service" ? "manager" : command, ...(KINDS.includes(kind) ? [kind] : [])];
  return [...words, ...args.slice(0, at), ...args.slice(at + words.length)];
}
