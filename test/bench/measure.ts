import { runLoad } from './load.ts';
import type { SagaEnvironment } from './saga-environment.ts';
import type { System } from './systems/system.ts';
import { readCpuMicroseconds, readMachineCpuMicroseconds, readPeakMegabytes, sum } from './usage.ts';
import type { EffectCounts, Workload } from './workload.ts';

export interface BenchmarkCase {
  workload: Workload;
  callerCount: number;
  /** How long a caller waits between a response and its next request. */
  pauseMs?: number;
}

export function formatCallers({ callerCount, pauseMs }: BenchmarkCase): string {
  return pauseMs ? `${callerCount}, ${pauseMs} ms apart` : String(callerCount);
}

export type Measurement = Awaited<ReturnType<typeof measureSagas>>;

/**
 * Runs sagas for `seconds`, and returns throughput, latency and resource usage. Throws unless every response has the
 * expected status and the effects are exactly those of the sagas.
 */
export async function measureSagas(
  environment: SagaEnvironment,
  system: System,
  { workload, callerCount, pauseMs }: BenchmarkCase,
  seconds: number,
) {
  const pids = system.processes.map(({ pid }) => pid);
  const readComponentCpu = () => ({
    system: readCpuMicroseconds(pids),
    postgres: readCpuMicroseconds([environment.postgres.pid]),
    redis: readCpuMicroseconds([environment.redis.pid]),
    service: readCpuMicroseconds([environment.service.pid]),
    generator: process.cpuUsage().user + process.cpuUsage().system,
  });
  const readCpu = () => {
    const componentCpu = readComponentCpu();
    return { ...componentCpu, other: readMachineCpuMicroseconds() - sum(Object.values(componentCpu)) };
  };
  const buildRequestBody = system.createBodyBuilder(workload);

  const effectsBefore = await environment.readEffectCounts();
  const tlsConnectionsBefore = await environment.readTlsConnectionCount();
  const firstRequestNumber = environment.requestCount;
  const cpuBefore = readCpu();
  const endAt = performance.now() + seconds * 1000;
  const loadResult = await runLoad(system.endpoint, {
    callerCount,
    pauseMs,
    shouldContinue: () => performance.now() < endAt,
    buildBody: (sentCount) => buildRequestBody(firstRequestNumber + sentCount),
    isExpectedResponse: (status, body, requestIndex) =>
      status === 200 && JSON.parse(body).status === workload.getExpectedStatus(firstRequestNumber + requestIndex),
  });
  const cpuAfter = readCpu();
  const sagaCount = loadResult.latenciesMs.length;
  environment.requestCount += sagaCount;
  checkEffects(workload, { firstRequestNumber, sagaCount }, effectsBefore, await environment.readEffectCounts());

  const computeCpuPerSaga = (name: keyof typeof cpuAfter) => (cpuAfter[name] - cpuBefore[name]) / sagaCount;
  return {
    perSecond: sagaCount / loadResult.seconds,
    p50: computePercentile(loadResult.latenciesMs, 50),
    p99: computePercentile(loadResult.latenciesMs, 99),
    systemCpu: computeCpuPerSaga('system'),
    postgresCpu: computeCpuPerSaga('postgres'),
    redisCpu: computeCpuPerSaga('redis'),
    serviceCpu: computeCpuPerSaga('service'),
    generatorCpu: computeCpuPerSaga('generator'),
    otherCpu: Math.max(0, computeCpuPerSaga('other')),
    peakMegabytes: readPeakMegabytes(pids),
    tlsConnections: (await environment.readTlsConnectionCount()) - tlsConnectionsBefore,
  };
}

/** Throws unless each count grew from `countsBefore` to `countsAfter` by the effects of `sagaCount` consecutive requests. */
export function checkEffects(
  workload: Workload,
  { firstRequestNumber, sagaCount }: { firstRequestNumber: number; sagaCount: number },
  countsBefore: EffectCounts,
  countsAfter: EffectCounts,
): void {
  const expectedCounts: EffectCounts = {};
  for (let sagaIndex = 0; sagaIndex < sagaCount; sagaIndex++) {
    for (const [name, amount] of Object.entries(workload.getExpectedEffects(firstRequestNumber + sagaIndex)))
      expectedCounts[name] = (expectedCounts[name] ?? 0) + amount;
  }
  for (const name of Object.keys({ ...expectedCounts, ...countsAfter })) {
    const actual = (countsAfter[name] ?? 0) - (countsBefore[name] ?? 0);
    const expected = expectedCounts[name] ?? 0;
    if (actual !== expected)
      throw new Error(`${sagaCount} ${workload.name} sagas added ${actual} to "${name}"; expected ${expected}.`);
  }
}

/** Returns a percentile of `values`, interpolated between the two nearest, so that `percent` 50 gives the median. */
export function computePercentile(values: number[], percent: number): number {
  const sortedValues = Float64Array.from(values).sort();
  const rank = ((sortedValues.length - 1) * percent) / 100;
  const lowerValue = sortedValues[Math.floor(rank)]!;
  return lowerValue + (sortedValues[Math.ceil(rank)]! - lowerValue) * (rank % 1);
}
