import pg from 'pg';
import type { Api } from '../../support/api.ts';
import { computePercentile } from '../measure.ts';
import type { SagaEnvironment } from '../saga-environment.ts';
import type { System } from '../systems/system.ts';

export interface ScenarioContext {
  environment: SagaEnvironment;
  system: System;
  api: Api;
}

export async function queryRows(url: string, text: string): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

export async function measureMedian(runCount: number, measureOnce: () => Promise<number>): Promise<number> {
  const values = [];
  for (let runIndex = 0; runIndex < runCount; runIndex++) values.push(await measureOnce());
  return computePercentile(values, 50);
}

export async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}
