// Completion scripts, written out from the command tree so that they cannot fall behind it.
import { Argument, type Command, type Option } from "commander";
import { choicesOf } from "../config/choices.ts";
import { SETTINGS } from "../config/schema.ts";
import { completeManifestCommands } from "./manifest.ts";

const SHELLS = { bash, zsh, fish };

interface Flag {
  readonly name: string;
  readonly help: string;
  /** What follows it: nothing, a file, or one of some words, if any are known. */
  readonly value: undefined | "file" | readonly string[];
}

interface Place {
  /** The commands that lead here, from `buoy` on. */
  readonly path: string;
  /** Its commands, or the choices of its argument. */
  readonly words: readonly (readonly [word: string, help: string])[];
  readonly flags: readonly Flag[];
  readonly takesFiles: boolean;
}

function wordsOf(option: Option): readonly string[] {
  const type = SETTINGS.find(([name]) => `--${name}` === option.long)?.[1].type;
  return option.argChoices ?? (type ? choicesOf(type) : []);
}

function placesIn(command: Command, path: string): Place[] {
  const help = command.createHelp();
  const commands = help.visibleCommands(command).filter((each) => command.commands.includes(each));
  const brief = (text: string): string => text.split(/\. | \(/, 1)[0] ?? "";
  const [argument] = command.registeredArguments;
  const flags = help.visibleOptions(command).flatMap((option): Flag[] => {
    const value = !option.required ? undefined : option.flags.includes("<file>") ? "file" : wordsOf(option);
    return option.long ? [{ name: option.long, help: brief(option.description), value }] : [];
  });
  const words = [
    ...commands.map((each) => [each.name(), brief(each.description())] as const),
    ...(argument?.argChoices ?? []).map((word) => [word, ""] as const),
  ];
  const own = { path, words, flags, takesFiles: argument?.name() === "paths" };
  return [own, ...commands.flatMap((each) => placesIn(each, `${path} ${each.name()}`))];
}

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
const pathsOf = (places: readonly Place[]): string[] => places.map(({ path }) => quoted(path));

/** The arms of a `case` on "PATH PREVIOUS-WORD", which bash and zsh write alike. */
function arms(
  places: readonly Place[],
  offer: { value(value: "file" | readonly string[]): string; rest(place: Place): string },
): string {
  const values = places.flatMap(({ path, flags }) =>
    flags.flatMap(({ name, value }) => (value ? [`    ${quoted(`${path}:${name}`)}) ${offer.value(value)} ;;`] : [])),
  );
  return [...values, ...places.map((place) => `    ${quoted(`${place.path}:`)}*) ${offer.rest(place)} ;;`)].join("\n");
}

function bash(places: readonly Place[]): string {
  const cases = arms(places, {
    value: (value) => (value === "file" ? "files=1" : `offers=${quoted(value.join(" "))}`),
    rest: ({ words, flags, takesFiles }) =>
      `flags=${quoted(flags.map(({ name }) => name).join(" "))} offers=${quoted(words.map(([word]) => word).join(" "))}${takesFiles ? " files=1" : ""}`,
  });
  return `# source <(buoy completion bash)
_buoy() {
  local place=buoy word offers= flags= files= current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  # bash makes three words of --flag=value.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD-2]}; fi
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$place $word" in ${pathsOf(places).join("|")}) place="$place $word" ;; esac
  done
  case "$place:$previous" in
${cases}
  esac
  if [[ -n $flags && ( $current == -* || -z $offers$files ) ]]; then offers=$flags files=; fi
  COMPREPLY=($(compgen -W "$offers" -- "$current"))
  if [[ -n $files ]]; then compopt -o default 2>/dev/null; fi
  return 0
}
complete -F _buoy buoy
`;
}

function zsh(places: readonly Place[]): string {
  const list = (items: readonly (readonly [string, string])[]): string =>
    `(${items.map(([word, help]) => quoted(help ? `${word}:${help}` : word)).join(" ")})`;
  const cases = arms(places, {
    value: (value) => (value === "file" ? "files=1" : `offers=(${value.map(quoted).join(" ")})`),
    rest: ({ words, flags, takesFiles }) =>
      `flags=${list(flags.map(({ name, help }) => [name, help]))} offers=${list(words)}${takesFiles ? " files=1" : ""}`,
  });
  return `#compdef buoy
# source <(buoy completion zsh), after compinit
_buoy() {
  local place=buoy word files= previous=$words[CURRENT-1]
  local -a offers flags
  if [[ $PREFIX == --*=* ]]; then previous=\${PREFIX%%=*}; compset -P 1 '*='; fi
  for word in "\${(@)words[2,CURRENT-1]}"; do
    case "$place $word" in ${pathsOf(places).join("|")}) place="$place $word" ;; esac
  done
  case "$place:$previous" in
${cases}
  esac
  if (( $#flags )) && [[ $PREFIX == -* || -z $offers$files ]]; then offers=("\${(@)flags}") files=; fi
  if [[ -n $files ]]; then _files; else _describe buoy offers; fi
}
if [[ $funcstack[1] == _buoy ]]; then _buoy "$@"; else compdef _buoy buoy; fi
`;
}

function fish(places: readonly Place[]): string {
  const text = (each: string): string => `'${each.replace(/['\\]/g, "\\$&")}'`;
  const lines = places.flatMap(({ path, words, flags, takesFiles }) => {
    const start = `complete -c buoy -n "__buoy_at '${path}'"`;
    const takes = (value: Flag["value"]): string =>
      value === undefined ? "" : value === "file" ? " -r -F" : ` -x -a ${text(value.join(" "))}`;
    return [
      ...(takesFiles ? [`${start} -F`] : []),
      ...words.map(([word, help]) => `${start} -a ${word} -d ${text(help)}`),
      ...flags.map(({ name, help, value }) => `${start} -l ${name.slice(2)}${takes(value)} -d ${text(help)}`),
    ];
  });
  return `# buoy completion fish | source
function __buoy_at
  set -l place buoy
  for word in (commandline -opc)[2..-1]
    if contains -- "$place $word" ${pathsOf(places).join(" ")}
      set place "$place $word"
    end
  end
  test "$place" = $argv[1]
end
complete -c buoy -f
${lines.join("\n")}
`;
}

export function addCompletionCommand(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands and flags in a shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SHELLS)))
    .action((shell: keyof typeof SHELLS) => {
      completeManifestCommands();
      process.stdout.write(SHELLS[shell](placesIn(program, "buoy")));
    });
}
