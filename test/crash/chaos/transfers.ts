import type { SeededRandom } from '../../support/seeded-random.ts';
import { buildCrashStep, buildDeposit, buildLedgerInsert, buildRejectedCrashStep } from '../steps.ts';

export const BANK_NAMES = ['east', 'west'] as const;
export const ACCOUNT_COUNT = 10_000;
export const OPENING_BALANCE = 10_000_000;
export const TOTAL_BALANCE = BANK_NAMES.length * ACCOUNT_COUNT * OPENING_BALANCE;

/** A tenth of the transfers' sides use these accounts, so that concurrent writes and undos contend for rows. */
const HOT_ACCOUNT_COUNT = 20;

export interface TransferSide {
  readonly bankIndex: number;
  readonly account: number;
  /** Negative for the side that pays. */
  readonly amount: number;
}

export interface Transfer {
  readonly sagaId: string;
  readonly sides: readonly [from: TransferSide, to: TransferSide];
  /** Makes the transfer fail: "rejected" after all its other steps, "overdrawn" concurrently with them. */
  readonly failureMode?: 'rejected' | 'overdrawn';
  /** Whether the transfer writes to the ledger that has a trigger, which costs a transaction of many round trips. */
  readonly firesTrigger?: boolean;
  /** Whether the actions have the default `retry`, so that an outage can fail the transfer. */
  readonly usesDefaultRetry?: boolean;
  /** The duration of the transfer's non-idempotent call, if any. A fault during that call can fail the transfer. */
  readonly paymentMs?: number;
}

export function generateTransfer(random: SeededRandom, index: number): Transfer {
  const bankIndex = random.nextInt(2);
  const amount = 1 + random.nextInt(100);
  const pickAccount = () => random.nextInt(random.nextBoolean(0.1) ? HOT_ACCOUNT_COUNT : ACCOUNT_COUNT);
  return {
    sagaId: `transfer-${index}`,
    sides: [
      { bankIndex, account: pickAccount(), amount: -amount },
      { bankIndex: 1 - bankIndex, account: pickAccount(), amount },
    ],
    failureMode: (['rejected', 'rejected', 'overdrawn'] as const)[random.nextInt(10)],
    firesTrigger: random.nextBoolean(0.1),
    usesDefaultRetry: random.nextBoolean(0.3),
    paymentMs: random.nextBoolean(0.03) ? 2000 + random.nextInt(3000) : undefined,
  };
}

export function buildTransferRequest(transfer: Transfer, outageMs: number) {
  const { sagaId, sides, failureMode, firesTrigger, usesDefaultRetry, paymentMs } = transfer;
  const [from, to] = sides;
  const ledger = firesTrigger ? 'ledger' : 'plain_ledger';
  // Outlasts any outage, with about five attempts in each. Undos and in-doubt resolution always have the default policy.
  const retry = usesDefaultRetry ? {} : { retry: { attempts: 1000, backoffMs: Math.ceil(outageMs / 30) } };
  // With the default policy, retries resolve an in-doubt call.
  const callFields = { ...retry, rejectsLateRequests: !usesDefaultRetry };
  const getTableFields = ({ bankIndex }: TransferSide, table: string) => ({
    table: `${BANK_NAMES[bankIndex]}_${table}`,
    ...retry,
  });
  const steps: object[] = [
    buildDeposit('debit', from.account, from.amount, getTableFields(from, 'accounts')),
    buildLedgerInsert('debit row', from.account, from.amount, getTableFields(from, ledger)),
    buildDeposit('credit', to.account, to.amount, { ...getTableFields(to, 'accounts'), dependsOn: ['debit'] }),
    buildLedgerInsert('credit row', to.account, to.amount, { ...getTableFields(to, ledger), dependsOn: ['credit'] }),
    buildCrashStep('notification', { ...callFields, dependsOn: ['debit row', 'credit row'] }),
  ];
  if (paymentMs !== undefined) {
    const actionUrl = `/payment?durationMs=${paymentMs}`;
    steps.push(buildCrashStep('payment', { ...retry, dataSource: 'payments', actionUrl, dependsOn: ['debit'] }));
  }
  if (failureMode === 'rejected') steps.push({ ...buildRejectedCrashStep(['notification']), ...callFields });
  if (failureMode === 'overdrawn') {
    steps.push(
      buildDeposit('fee', from.account, -2 * OPENING_BALANCE, {
        ...getTableFields(from, 'accounts'),
        dependsOn: ['debit'],
      }),
    );
  }
  return { sagaId, steps };
}
