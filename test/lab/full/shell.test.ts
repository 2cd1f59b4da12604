// What buoy prints for other programs, read by those programs: Debian's systemd, zsh and fish.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { printed, run } from "../lib/install/programs.ts";

const home = mkdtempSync(join(tmpdir(), "buoy-shell-"));
afterAll(() => rmSync(home, { recursive: true }));

function saved(name: string, text: string): string {
  writeFileSync(join(home, name), text);
  return join(home, name);
}

test.each([
  [["--vip", "192.0.2.10", "--cluster-name", `%h$HOME"\\;'`, "--key-file", "/etc/my keys"]],
  [["--address", "192.0.2.10", "--controlplane", "--arp", "--nodeName", "a%b"]],
  [["--services", "--service-role", "allocate"]],
])("systemd-analyze has nothing to say about the unit for %j", (flags) => {
  const unit = printed(["manifest", "systemd", "--program", process.execPath, ...flags]);
  const verify = (text: string) => run("sh", ["-c", 'systemd-analyze verify "$0" 2>&1', saved("buoy.service", text)]);
  expect(verify(unit)).toBe("");
  expect(verify(unit.replace("Restart=", "Restarts="))).toContain("Restarts");
});

const ZSH = `zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "autoload -U compinit; compinit -u -D; source $1; unsetopt automenu; LISTMAX=999; COLUMNS=200"
zpty -w shell 'finish() { zle list-choices; zle -R; print "\\nthe" end; exit }; zle -N finish; bindkey "^Y" finish'
zpty -w -n shell "$2"$'\\C-Y'
zpty -r shell shown '*the end*'
print -r -- "\${shown##*bindkey}"`;

const BASH = `source "$1"; read -ra COMP_WORDS <<<"\${2//=/ = }"; [[ $2 == *" " ]] && COMP_WORDS+=("")
COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _buoy; echo "\${COMPREPLY[@]}"`;

const OFFERS = {
  bash: (script: string, line: string) => run("bash", ["-c", BASH, "bash", script, line]),
  zsh: (script: string, line: string) => run("zsh", ["-f", "-c", ZSH, "zsh", script, line]),
  fish: (script: string, line: string) =>
    run("env", [`HOME=${home}`, "fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line]),
};

describe.each(["bash", "zsh", "fish"] as const)("%s", (shell) => {
  test.each([
    ["buoy m", ["manager", "manifest", "move"], "doctor"],
    ["buoy manifest ", ["pod", "clusterclass"], "doctor"],
    ["buoy manifest pod --vip 192.0.2.10 --i", ["--image", "--interface"], "--infrastructure"],
    ["buoy run --service-mode ", ["answer", "bind"], "--vip"],
    ["buoy run --service-role=a", ["announce", "allocate"], "both"],
    ["buoy doctor --format ", ["json", "sarif"], "never"],
    ["buoy completion ", ["bash", "fish"], "doctor"],
  ])("completes %j", (line, wanted, unwanted) => {
    const offers = OFFERS[shell](saved(shell, printed(["completion", shell])), line);
    for (const word of wanted) expect(offers).toContain(word);
    expect(offers).not.toContain(unwanted);
  });
});
