import { compileExpression } from '#expression';
import type { Json } from '#json';
import { createRandomExpression, evaluateText, UNBOUNDED_EXPRESSIONS } from '../../expression/inputs.ts';
import { createSeededRandom } from '../../support/seeded-random.ts';
import { measureDurationMs, measureMedian } from './trial.ts';

const TYPICAL_EXPRESSIONS = [
  'round(steps.film.row.rental_rate * parameters.days * 1.08, 2)',
  "'Enjoy ' + steps.film.row.title",
  'response.status in [200, 404] && response.body.ok == true',
];
const VALUE_BY_KEY: Record<string, Json> = { rental_rate: 4.99, days: 3, title: 'Alien', status: 200, ok: true };
const EVALUATION_COUNT = 100_000;
const RANDOM_EXPRESSION_COUNT = 100_000;

/** Runs in the benchmark's own process. */
export async function measureExpressions() {
  const lines = [];
  for (const text of TYPICAL_EXPRESSIONS) {
    const durationMs = await measureMedian(5, () =>
      measureDurationMs(async () => {
        for (let run = 0; run < EVALUATION_COUNT; run++)
          compileExpression(text).evaluate(({ path }) => VALUE_BY_KEY[path.at(-1)!]);
      }),
    );
    lines.push(`${text} takes ${((1000 * durationMs) / EVALUATION_COUNT).toFixed(1)} µs (target: under 20 µs)`);
  }
  const random = createSeededRandom(1);
  const randomTexts = Array.from({ length: RANDOM_EXPRESSION_COUNT }, () => createRandomExpression(random));
  const trials = [];
  for (const text of [...Object.values(UNBOUNDED_EXPRESSIONS), ...randomTexts]) {
    const initialUsage = process.threadCpuUsage();
    const elapsedMs = await measureDurationMs(() => Promise.try(evaluateText, text).catch(() => {}));
    const { user, system } = process.threadCpuUsage(initialUsage);
    trials.push({ text, elapsedMs, cpuMs: (user + system) / 1000 });
  }
  // Elapsed time also counts other processes. CPU time counts only the expression and its garbage collection.
  for (const metric of ['elapsedMs', 'cpuMs'] as const) {
    const { text, elapsedMs, cpuMs } = trials.reduce((slowest, trial) =>
      trial[metric] > slowest[metric] ? trial : slowest,
    );
    lines.push(
      `the slowest by ${metric} takes ${elapsedMs.toFixed(0)} ms, with ${cpuMs.toFixed(0)} ms of CPU (target: under 100 ms): ${text}`,
    );
  }
  return lines;
}
