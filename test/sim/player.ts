import { type Engine, Violation } from "./engine.ts";

const TRACE_LINES = 60;

export interface Failure {
  readonly seed: number;
  readonly promise: string;
  /** The seed, the scenario, the broken promise and the last events. */
  readonly text: string;
}

export interface Simulator {
  simulate(seed: number): Failure | undefined;
  traceOf(seed: number): string[];
}

interface Stage<Story> {
  readonly world: { readonly engine: Engine; readonly shape: unknown };
  readonly story: Story;
}

/** A seed picks its scenario, which is told on a stage made for it. Then everything must settle. */
export function player<Story extends { settle(): void }, Scenario extends { name: string; tell(story: Story): void }>(
  scenarios: readonly Scenario[],
  stage: (seed: number, traced: boolean, scenario: Scenario) => Stage<Story>,
): Simulator {
  const scenarioOf = (seed: number): Scenario => scenarios[seed % scenarios.length] as Scenario;
  function play(seed: number, traced: boolean): { world: Stage<Story>["world"]; violation?: Violation } {
    const { world, story } = stage(seed, traced, scenarioOf(seed));
    try {
      scenarioOf(seed).tell(story);
      world.engine.note("the faults have ended");
      story.settle();
      return { world };
    } catch (error) {
      if (error instanceof Violation) return { world, violation: error };
      return { world, violation: new Violation("no crash", String((error as Error).stack)) };
    }
  }
  const traceOf = (seed: number): string[] => play(seed, true).world.engine.trace ?? [];
  return {
    traceOf,
    simulate(seed) {
      const { world, violation } = play(seed, false);
      if (!violation) return undefined;
      const head = `seed ${seed}, "${scenarioOf(seed).name}" ${JSON.stringify(world.shape)}`;
      const last = `${world.engine.now.toFixed(1).padStart(9)}  BROKEN: ${violation.message}`;
      return { seed, promise: violation.promise, text: [head, ...traceOf(seed).slice(-TRACE_LINES), last].join("\n") };
    },
  };
}
