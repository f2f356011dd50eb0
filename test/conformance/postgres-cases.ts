import type { Api } from '../support/api.ts';
import { defineKnownPitfallCases } from './known-pitfall-cases.ts';
import type { SqlSuite } from './sql-adapter.ts';

/** Defines tests specific to PostgreSQL. The others are in test/drivers/postgres. */
export function definePostgresCases(suite: SqlSuite, getApi: () => Promise<Api>) {
  defineKnownPitfallCases(suite, getApi, ['numeric', "'NaN'", '1e40']);
}
