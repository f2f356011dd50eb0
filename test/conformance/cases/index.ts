import type { Api } from '../../support/api.ts';
import type { TestEnvironment } from '../adapter.ts';
import { defineConcurrentSagaCases } from './concurrent-sagas.ts';
import { defineConflictRetryCases } from './conflict-retries.ts';
import { defineReadCases } from './reads.ts';
import { defineReceiptCases } from './receipts.ts';
import { defineUndoCases } from './undos.ts';
import { defineUpsertSagaCases } from './upsert-sagas.ts';
import { defineUpsertCases } from './upserts.ts';
import { defineWriteCases } from './writes.ts';

/** Defines the tests that every driver must pass. */
export function defineConformanceCases(environment: TestEnvironment<any>, getApi: () => Promise<Api>) {
  describe('any source, when queried,', () => {
    defineReadCases(environment, getApi);
  });
  if (environment.isSupported('writes')) defineWriterCases(environment, getApi);
}

export function defineWriterCases(environment: TestEnvironment<any>, getApi: () => Promise<Api>) {
  describe('any writer', () => {
    defineWriteCases(environment, getApi);
    defineUndoCases(environment);
    defineReceiptCases(environment);
    defineConcurrentSagaCases(environment);
    defineConflictRetryCases(environment, getApi);
    describe('in an upsert', () => {
      if (environment.isSupported('receipts')) defineUpsertCases(environment);
      defineUpsertSagaCases(environment, getApi);
    });
  });
}
