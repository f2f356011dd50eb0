import { isSagaInactive, type SagaStatus } from '../../../libs/saga/core/index.ts';
import type { LedgerRow } from '../bank.ts';
import { OPENING_BALANCE, type Transfer } from './transfers.ts';

/** The submitted transfers, and the state of the sagas, databases and services after a chaos run. */
export interface FinalState {
  readonly transfers: readonly Transfer[];
  /** The status in each saga's acknowledgement, by saga id. */
  readonly acknowledgedStatuses: ReadonlyMap<string, string>;
  readonly statuses: ReadonlyMap<string, string>;
  readonly banks: readonly { balances: number[]; ledger: LedgerRow[] }[];
  /** The saga id of each notification that was not compensated. */
  readonly notifications: readonly string[];
  /** The saga id of each payment that the service applied, and of each payment that it has not refunded. */
  readonly payments: { readonly applied: readonly string[]; readonly unrefunded: readonly string[] };
}

/**
 * Returns a message for each violation of the guarantee that a saga's effects are applied exactly once or fully undone.
 */
export function findViolations(state: FinalState): string[] {
  return [...findStatusViolations(state), ...findEffectViolations(state), ...findBalanceViolations(state)];
}

function* findStatusViolations({ transfers, acknowledgedStatuses, statuses }: FinalState) {
  if (statuses.size !== transfers.length) yield `${statuses.size} sagas exist, of ${transfers.length} submitted.`;
  for (const { sagaId, failureMode, usesDefaultRetry, paymentMs } of transfers) {
    const status = statuses.get(sagaId);
    const acknowledgedStatus = acknowledgedStatuses.get(sagaId) as SagaStatus;
    const mayFail = usesDefaultRetry === true || paymentMs !== undefined;
    const expectedStatus = failureMode || (mayFail && status === 'compensated') ? 'compensated' : 'succeeded';
    if (status !== expectedStatus) yield `${sagaId} (${failureMode ?? 'valid'}) is ${status ?? 'missing'}.`;
    if (isSagaInactive(acknowledgedStatus) && acknowledgedStatus !== 'needs_attention' && acknowledgedStatus !== status)
      yield `${sagaId} is ${status}, but was acknowledged as ${acknowledgedStatus}.`;
  }
}

function* findEffectViolations(state: FinalState) {
  const surplusByEffect = new Map<string, number>();
  const addSurplus = (effect: string, delta: number) =>
    surplusByEffect.set(effect, (surplusByEffect.get(effect) ?? 0) + delta);
  const describeRow = (bankIndex: number, { transfer, account, amount }: LedgerRow) =>
    `${transfer}: the row for ${amount} on account ${bankIndex}/${account}`;
  state.banks.forEach(({ ledger }, bankIndex) => ledger.forEach((row) => addSurplus(describeRow(bankIndex, row), 1)));
  for (const sagaId of state.notifications) addSurplus(`${sagaId}: the notification`, 1);
  for (const sagaId of state.payments.unrefunded) addSurplus(`${sagaId}: the payment`, 1);
  for (const [sagaId, { length }] of Map.groupBy(state.payments.applied, String))
    if (length > 1) yield `${sagaId}: the payment was sent ${length} times.`;
  for (const { sagaId, sides, paymentMs } of listSucceededTransfers(state)) {
    if (paymentMs !== undefined) addSurplus(`${sagaId}: the payment`, -1);
    for (const side of sides) addSurplus(describeRow(side.bankIndex, { transfer: sagaId, ...side }), -1);
    addSurplus(`${sagaId}: the notification`, -1);
  }
  for (const [effect, surplusCount] of surplusByEffect)
    if (surplusCount !== 0) yield `${effect} is ${surplusCount < 0 ? 'missing' : 'unexpected or duplicated'}.`;
}

/** Checks each account's balance. The amounts of a transfer sum to zero, so correct balances imply a correct total. */
function* findBalanceViolations(state: FinalState) {
  const expectedBalances = state.banks.map(({ balances }) => balances.map(() => OPENING_BALANCE));
  for (const { sides } of listSucceededTransfers(state))
    for (const { bankIndex, account, amount } of sides) expectedBalances[bankIndex]![account]! += amount;
  for (const [bankIndex, { balances }] of state.banks.entries()) {
    for (const [account, balance] of balances.entries()) {
      const difference = balance - expectedBalances[bankIndex]![account]!;
      if (difference !== 0) yield `Account ${bankIndex}/${account} is off by ${difference}.`;
    }
  }
}

const listSucceededTransfers = ({ transfers, statuses }: FinalState) =>
  transfers.filter(({ sagaId }) => statuses.get(sagaId) === 'succeeded');
