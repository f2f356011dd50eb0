import type { QueryCase } from './cases.ts';
import { expectSameRows } from './same-rows.ts';
import type { QueryRunner } from './systems.ts';

const PEERS = ['trino', 'fdw'];
const JIT_COMPILED_SYSTEMS = ['kiwi', 'trino'];
/** The number of runs per round of each of the four short queries. A TPC-H query runs once per round. */
const SHORT_QUERY_RUN_COUNT = 5;

/** The durations of one query, by system name. */
type TimesBySystem = Record<string, { durationsMs: number[]; isTimedOut?: boolean }>;

export function computeMedian(numbers: number[]): number {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)]!;
}

/** Runs every query on every system in each round, and returns the durations. Throws if the systems' rows differ. */
export async function compareSystems(
  cases: QueryCase[],
  getSystemsForCase: (queryCase: QueryCase) => [name: string, runQuery: QueryRunner][],
  { warmUpSeconds, roundCount }: { warmUpSeconds: number; roundCount: number },
): Promise<Map<QueryCase, TimesBySystem>> {
  const results = new Map(cases.map((queryCase): [QueryCase, TimesBySystem] => [queryCase, {}]));
  async function runRound(
    label: string,
    { isTimed = true, systemNames }: { isTimed?: boolean; systemNames?: string[] },
  ) {
    const startedAt = performance.now();
    for (const [queryCase, times] of results) {
      let expected: unknown[][] | undefined;
      for (const [name, runQuery] of getSystemsForCase(queryCase).filter(
        ([systemName]) => systemNames?.includes(systemName) ?? true,
      )) {
        const systemTimes = (times[name] ??= { durationsMs: [] });
        for (
          let runIndex = 0;
          runIndex < (queryCase.isTpch ? 1 : SHORT_QUERY_RUN_COUNT) && !systemTimes.isTimedOut;
          runIndex++
        ) {
          const { durationMs, rows } = await runQuery(queryCase.sql);
          if (!rows) Object.assign(systemTimes, { durationsMs: [durationMs], isTimedOut: true });
          else if (isTimed) systemTimes.durationsMs.push(durationMs);
          if (rows?.length === 0) throw new Error(`${queryCase.name} has no rows to compare.`);
          if (rows)
            expectSameRows(
              (expected ??= rows),
              rows,
              queryCase.sql.includes('ORDER BY'),
              `${queryCase.name} on ${name}`,
            );
        }
      }
    }
    console.error(`${label} took ${((performance.now() - startedAt) / 1000).toFixed(0)} s.`);
  }

  const warmUpEndsAt = performance.now() + warmUpSeconds * 1000;
  for (let roundNumber = 1; roundNumber === 1 || performance.now() < warmUpEndsAt; roundNumber++) {
    await runRound(`Warm-up ${roundNumber}`, {
      isTimed: false,
      systemNames: roundNumber === 1 ? undefined : JIT_COMPILED_SYSTEMS,
    });
  }
  for (let roundNumber = 1; roundNumber <= roundCount; roundNumber++) await runRound(`Round ${roundNumber}`, {});
  return results;
}

/** Returns `results` as a Markdown table. */
export function formatComparison(results: Map<QueryCase, TimesBySystem>): string {
  const names = [...new Set([...results.values()].flatMap(Object.keys))];
  const lines = [...results].map(([queryCase, times]) => {
    const mediansMs = names.map((name) => (times[name] ? computeMedian(times[name].durationsMs) : NaN));
    const bestPeerMs = Math.min(...mediansMs.filter((_, index) => PEERS.includes(names[index]!)));
    return { ...queryCase, times, values: [...mediansMs, bestPeerMs / mediansMs[names.indexOf('kiwi')]!] };
  });
  const tpch = lines.filter(({ isTpch }) => isTpch);
  const computeGeometricMean = (index: number) =>
    Math.exp(tpch.reduce((sum, { values }) => sum + Math.log(values[index]!), 0) / tpch.length);
  const mean = {
    name: 'TPC-H, geometric mean',
    times: {} as TimesBySystem,
    values: [...names, 0].map((_, index) => computeGeometricMean(index)),
  };
  const rows = [...lines, ...(tpch.length > 0 ? [mean] : [])].map(({ name, times, values }) => [
    name,
    ...values.map((value, index) => {
      if (times[names[index]!]?.isTimedOut) return 'stopped';
      return Number.isFinite(value) ? value.toFixed(index < names.length ? 1 : 2) : '';
    }),
  ]);
  const headings = ['Query', ...names.map((name) => `${name}, ms`), '× better peer'];
  return [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
