import type { Call } from '../support/service.ts';
import { buildCallStep } from '../support/steps.ts';

/** Builds an HTTP step with the default retry policies, whose request bodies contain the saga id. */
export function buildCrashStep(id: string, fields: object = {}) {
  const body = { saga: { $from: 'saga.id' } };
  const retryPolicies = { retry: undefined, compensationRetry: undefined };
  return buildCallStep(id, { actionBody: body, compensationBody: body, ...retryPolicies, ...fields });
}

/** Builds a step that the test service rejects with 402, so that its saga is compensated. */
export const buildRejectedCrashStep = (dependsOn: string[]) =>
  buildCrashStep('rejected', { actionUrl: '/status/402', dependsOn });

export function buildDeposit(id: string, accountId: number, amount: number, fields: object = {}) {
  const setClauses = { balance: { $increment: amount } };
  return { id, operation: 'update', table: 'accounts', setClauses, filter: { id: accountId }, ...fields };
}

export function buildLedgerInsert(id: string, accountId: number, amount: number, fields: object = {}) {
  const payload = { transfer: { $from: 'saga.id' }, account: accountId, amount };
  return { id, operation: 'insert', table: 'ledger', payload, ...fields };
}

export const getSagaId = ({ body }: Call): string => JSON.parse(body).saga;

export const getIdempotencyKeys = (calls: Call[]) => new Set(calls.map(({ headers }) => headers['idempotency-key']));

/** Returns a pattern for the state database request that sets the `phase` of step `stepIndex` to `status`. */
export function buildCommitPattern(stepIndex: number, phase: 'action' | 'undo', status: 'running' | 'succeeded') {
  return new RegExp(`"step":${stepIndex},"${phase}":\\{"status":"${status}"`);
}

export const buildArray = <Item>(count: number, createItem: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => createItem(index));
