import { Child, type Command, type Environment, type Outcome } from "./child.ts";

/**
 * The keeper holds the namespaces open. When its input ends, as it does however its parent dies, it kills every process
 * in its network namespace, and the kernel frees the rest. Only ever run behind `unshare --net`.
 */
const KEEPER = `
trap '' PIPE
sweep() {
  for round in 1 2 3 4 5 6 7 8 9 10; do
    found=
    for p in /proc/[0-9]*; do
      if [ $p != /proc/$$ ] && [ $p/ns/net -ef /proc/$$/ns/net ]; then found=1; kill -KILL \${p#/proc/} 2>/dev/null; fi
    done
    [ -n "$found" ] || break
    sleep 0.01
  done
}
[ /proc/$$ -ef /proc/self ] || { echo "/proc belongs to another PID namespace" >&2; exit 1; }
[ -x . ] || cd /
sh -ec "$1" </dev/null || exit
echo ready
while read -r _; do sweep; echo swept; done
sweep`;

export interface NamespaceOptions {
  readonly name: string;
  /** Starts with a copy of that one's mounts, and in its user namespace. */
  readonly inside?: Namespace;
  /** Makes a user namespace too, in which the caller is root. */
  readonly rootless?: boolean;
  /** Shell commands to run inside first. */
  readonly setup?: string;
}

export interface RunOptions {
  readonly env?: Environment;
  readonly input?: string;
}

/** Anonymous network, mount and UTS namespaces. They have no name in /run/netns, and do not outlive this process. */
export class Namespace {
  readonly name: string;
  readonly #keeper: Child;
  readonly #rootless: boolean;
  readonly #children = new Set<Child>();
  #closed = false;

  private constructor(name: string, keeper: Child, rootless: boolean) {
    this.name = name;
    this.#keeper = keeper;
    this.#rootless = rootless;
  }

  static async create({ name, inside, rootless = false, setup = "" }: NamespaceOptions): Promise<Namespace> {
    const user = rootless ? ["--map-root-user"] : [];
    const unshare: Command = ["unshare", ...user, "--net", "--mount", "--uts", "sh", "-c", KEEPER, "keeper", setup];
    const keeper = new Child(inside ? inside.#entering(unshare) : unshare);
    await keeper.next(/^ready$/);
    return new Namespace(name, keeper, inside ? inside.#rootless : rootless);
  }

  /** A process id that stands for these namespaces, as in `ip link set ... netns PID`. */
  get pid(): number {
    // The id of a keeper that has ended may belong to a process on the real network by now.
    if (this.#closed || !this.#keeper.running) throw new Error(`${this.name} is gone`);
    return this.#keeper.pid;
  }

  /** Neither setpriv nor nsenter forks, so the child's pid is the command's own. */
  spawn(command: Command, env?: Environment): Child {
    const child = new Child(["setpriv", "--pdeathsig", "KILL", ...this.#entering(command)], env);
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  /** Runs a command to its end, whatever its exit status. */
  attempt(command: Command, { env, input = "" }: RunOptions = {}): Promise<Outcome> {
    const child = this.spawn(command, env);
    child.write(input);
    child.endInput();
    return child.ended;
  }

  /** Runs a command that must succeed, and returns its standard output. */
  async run(command: Command, options?: RunOptions): Promise<string> {
    const { status, stdout, stderr } = await this.attempt(command, options);
    if (status !== 0) throw new Error(`${this.name}: \`${command.join(" ")}\` ended with ${status}: ${stderr}`);
    return stdout;
  }

  /** Kills every process inside, also those that left their parent. */
  async killAll(): Promise<void> {
    this.#keeper.write("sweep\n");
    await Promise.all([this.#keeper.next(/^swept$/), this.#killChildren()]);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#keeper.endInput();
    await Promise.all([this.#keeper.ended, this.#killChildren()]);
  }

  #killChildren(): Promise<unknown> {
    return Promise.all([...this.#children].map((child) => child.kill()));
  }

  #entering(command: Command): Command {
    const user = this.#rootless ? ["--user", "--preserve-credentials"] : [];
    return ["nsenter", `--target=${this.pid}`, ...user, "--net", "--mount", "--uts", "--wd", "--", ...command];
  }
}
