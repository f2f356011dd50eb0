import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { renderChart } from './chart.ts';
import { isolateNetwork } from './network-namespace.ts';
import { formatCallers, measureSagas, type BenchmarkCase } from './measure.ts';
import { formatReport, type Result } from './report.ts';
import { startSagaEnvironment, type SagaEnvironment } from './saga-environment.ts';
import { startKiwi } from './systems/kiwi.ts';
import { installPeers, startDbos, startRestate } from './systems/peers.ts';
import { WORKLOADS } from './workloads.ts';

const USAGE = `npm run bench:sagas -- [flags]
  --systems kiwi,restate,dbos   also kiwi-embedded, which has no DATABASE_URL or REDIS_URL
  --workloads ${WORKLOADS.map(({ name }) => name).join()}
  --callers N,N…                by default 64; also rest3 with 1, and checkout with 256 and with 1 that pauses
  --pause MS                    with --callers: the time between a caller's response and its next request
  --warm-up 6                   seconds for each system and workload
  --rounds 7  --seconds 2       a round measures one case on each system; a case with a pause runs twice as long
  --baseline DIRECTORY          also runs the built checkout of another commit, as a peer
  --chart FILE.svg              also draws the sagas per second
  --profile                     writes Kiwi Fabric's .cpuprofile files to the working directory`;

const { values: flags } = parseArgs({
  options: {
    systems: { type: 'string', default: 'kiwi,restate,dbos' },
    workloads: { type: 'string', default: WORKLOADS.map(({ name }) => name).join() },
    callers: { type: 'string' },
    pause: { type: 'string' },
    seconds: { type: 'string', default: '2' },
    'warm-up': { type: 'string', default: '6' },
    rounds: { type: 'string', default: '7' },
    baseline: { type: 'string' },
    chart: { type: 'string' },
    profile: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});

/** The cases besides each workload with 64 callers. */
const EXTRA_CASES = [
  { workloadName: 'checkout', callerCount: 256 },
  { workloadName: 'rest3', callerCount: 1 },
  { workloadName: 'checkout', callerCount: 1, pauseMs: 500 },
];
/** The unmeasured time before each case, in which a system opens or closes connections for its number of callers. */
const RAMP_UP_SECONDS = 0.3;

const profileDirectory = flags.profile ? process.cwd() : undefined;
const SYSTEMS = [
  {
    name: 'kiwi',
    isPeer: false,
    start: (environment: SagaEnvironment) => startKiwi(environment, { profileDirectory }),
  },
  {
    name: 'kiwi-embedded',
    isPeer: false,
    start: (environment: SagaEnvironment) => startKiwi(environment, { profileDirectory, embedded: true }),
  },
  { name: 'restate', isPeer: true, start: startRestate },
  { name: 'dbos', isPeer: true, start: startDbos },
];

function exitWithUsage(reason: string): never {
  console.error(`${reason}\n\n${USAGE}`);
  process.exit(2);
}

function selectByName<T extends { name: string }>(candidates: T[], names: string): T[] {
  return names
    .split(',')
    .map(
      (name) =>
        candidates.find((candidate) => candidate.name === name) ??
        exitWithUsage(`Unknown system or workload "${name}".`),
    );
}

function parsePositiveNumber(text: string): number {
  return Number(text) > 0 ? Number(text) : exitWithUsage(`"${text}" is not a positive number.`);
}

function selectCases(): BenchmarkCase[] {
  const workloads = selectByName(WORKLOADS, flags.workloads);
  const pauseMs = flags.pause === undefined ? undefined : parsePositiveNumber(flags.pause);
  const buildCases = (callerCount: number) => workloads.map((workload) => ({ workload, callerCount, pauseMs }));
  if (flags.callers) return flags.callers.split(',').map(parsePositiveNumber).flatMap(buildCases);
  if (pauseMs) exitWithUsage('--pause requires --callers.');
  const extraCases = EXTRA_CASES.flatMap(({ workloadName, ...load }) =>
    workloads.filter(({ name }) => name === workloadName).map((workload) => ({ workload, ...load })),
  );
  return [...buildCases(64), ...extraCases];
}

/** Starts a system in an environment of its own, which `resources` destroys. */
async function startSystem({ name, isPeer, start }: (typeof SYSTEMS)[number], resources: AsyncDisposableStack) {
  const environment = resources.adopt(await startSagaEnvironment(), (started) => started.destroy());
  const reportFailure = (error: unknown): never => {
    console.error(`${name} failed. Last log output:\n${environment.readLogTails()}`);
    throw error;
  };
  const system = await start(environment).catch(reportFailure);
  const measureCase = (benchmarkCase: BenchmarkCase, durationSeconds: number) =>
    measureSagas(environment, system, benchmarkCase, durationSeconds).catch(reportFailure);
  return { name, isPeer, measureCase };
}

/**
 * Measures every case on every system. The systems alternate within seconds, with only one under load at a time, because
 * a shared machine's speed drifts within minutes.
 */
async function measureCases(): Promise<Result[]> {
  await using resources = new AsyncDisposableStack();
  const runningSystems = [];
  for (const system of systems) runningSystems.push(await startSystem(system, resources));
  const results: Result[] = [];
  for (const [caseIndex, benchmarkCase] of cases.entries()) {
    const { workload, callerCount, pauseMs } = benchmarkCase;
    if (cases.findIndex((candidate) => candidate.workload === workload) === caseIndex) {
      // The first workload gets twice the warm-up, because the JIT compiler of a new process has compiled nothing yet.
      for (const { measureCase } of runningSystems)
        await measureCase({ workload, callerCount }, (caseIndex === 0 ? 2 : 1) * warmUpSeconds);
    }
    const runs = runningSystems.map(({ name, isPeer, measureCase }) => ({
      measureCase,
      result: { benchmarkCase, system: name, isPeer, rounds: [] } as Result,
    }));
    results.push(...runs.map(({ result }) => result));
    for (let roundNumber = 1; roundNumber <= roundCount; roundNumber++) {
      for (const { measureCase, result } of runs) {
        await measureCase(benchmarkCase, RAMP_UP_SECONDS);
        const measurement = await measureCase(benchmarkCase, (pauseMs ? 2 : 1) * seconds);
        result.rounds.push(measurement);
        console.error(
          `Round ${roundNumber}: ${result.system}, ${workload.name} × ${formatCallers(benchmarkCase)}: ${measurement.perSecond.toFixed(0)}/s, p50 ${measurement.p50.toFixed(1)} ms`,
        );
      }
      // Alternates the order, so that one system's background work does not always delay the same other system.
      runs.reverse();
    }
  }
  return results;
}

if (flags.help) {
  console.log(USAGE);
  process.exit(0);
}
if (process.platform !== 'linux') exitWithUsage('The benchmark reads /proc, so it needs Linux.');
const [seconds, warmUpSeconds, roundCount] = [
  parsePositiveNumber(flags.seconds),
  parsePositiveNumber(flags['warm-up']),
  parsePositiveNumber(flags.rounds),
];
const cases = selectCases();
let systems = selectByName(SYSTEMS, flags.systems);

if (systems.some(({ isPeer }) => isPeer)) installPeers();
if (flags.baseline) {
  const startBaseline = (environment: SagaEnvironment) => startKiwi(environment, { checkoutDirectory: flags.baseline });
  systems.push({ name: 'baseline', isPeer: true, start: startBaseline });
}
if (!isolateNetwork() && systems.some(({ name }) => name === 'restate')) {
  console.error(
    'Skipping Restate: it contacts its vendor at startup, and `unshare` cannot create a network namespace here.',
  );
  systems = systems.filter(({ name }) => name !== 'restate');
}
// The default signal action skips the `exit` handlers that kill the child processes, so exit explicitly.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const results = await measureCases();
console.log(formatReport(results));
if (flags.chart) writeFileSync(flags.chart, renderChart(results));
