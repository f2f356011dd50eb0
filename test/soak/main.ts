import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { sum } from '../bench/usage.ts';
import { startLoad } from './load.ts';
import { startSoakEnvironment } from './environment.ts';

const SAMPLE_COUNT = 20;
/** The maximum ratio of a metric's mean in the last quarter of a run to its mean in the third quarter. */
const MAX_GROWTH_RATIO = 1.1;
/** A shorter run ends before heap sizes and autovacuum reach a steady state. */
const MIN_GROWTH_CHECK_MINUTES = 10;

const { values } = parseArgs({
  options: {
    on: { type: 'string', default: 'servers' },
    minutes: { type: 'string', default: '20' },
    rate: { type: 'string', default: '25' },
    retention: { type: 'string', default: '20' },
  },
});
const [minutes, rate, retentionSeconds] = [Number(values.minutes), Number(values.rate), Number(values.retention)];
if (!['servers', 'embedded'].includes(values.on) || !(minutes > 0 && rate > 0 && retentionSeconds > 0)) {
  throw new Error('Usage: npm run soak -- --on servers|embedded --minutes N --rate PER_SECOND --retention SECONDS');
}

// The default signal action skips the `exit` handlers that stop the servers, so exit explicitly.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
console.log(`npm run soak -- --on ${values.on} --minutes ${minutes} --rate ${rate} --retention ${retentionSeconds}`);

const environment = await startSoakEnvironment(values.on === 'servers', retentionSeconds);
const load = await startLoad(environment, rate);
const samples: Record<string, number>[] = [];
const printRow = (cells: (string | number)[]) => console.log(cells.map((cell) => String(cell).padStart(12)).join(''));
const startedAt = Date.now();
for (let index = 1; index <= SAMPLE_COUNT; index++) {
  await sleep(Math.max(0, startedAt + (index * minutes * 60_000) / SAMPLE_COUNT - Date.now()));
  const sample = await environment.takeSample();
  if (samples.push(sample) === 1) printRow(['seconds', 'done', ...Object.keys(sample)]);
  printRow([
    Math.round((Date.now() - startedAt) / 1000),
    load.getCompletedCount(),
    ...Object.values(sample).map((value) => +value.toFixed(1)),
  ]);
}

const failures = await load.stop();
for (const line of environment.listWarnings()) console.log(line);
await environment.destroy();
const computeQuarterMean = (name: string, quarter: number) =>
  sum(samples.slice(((quarter - 1) * SAMPLE_COUNT) / 4, (quarter * SAMPLE_COUNT) / 4).map((sample) => sample[name]!)) /
  (SAMPLE_COUNT / 4);
const growths = Object.keys(samples[0]!).map(
  (name) => [name, computeQuarterMean(name, 4) / computeQuarterMean(name, 3)] as const,
);
printRow(['last quarter', '/ third', ...growths.map(([, growth]) => growth.toFixed(2))]);
if (minutes < MIN_GROWTH_CHECK_MINUTES)
  console.log(`Growth is checked only in a run of ${MIN_GROWTH_CHECK_MINUTES} minutes or more.`);
else for (const [name, growth] of growths) if (growth > MAX_GROWTH_RATIO) failures.push(`"${name}" is still growing.`);
console.log(`Failures: ${failures.length}`);
for (const failure of failures.slice(0, 20)) console.log(failure);
process.exitCode = failures.length === 0 ? 0 : 1;
