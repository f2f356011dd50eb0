// A shared statement applies many single-row steps of one form. Each parameter is an array with an element per step.
import type { AttemptContext } from '#connector';
import type { TableCommand } from '../../base/commands.ts';
import type { RowImage } from '../receipt-content.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import type { PostgresSession } from './session.ts';
import { buildGuardSql } from './single-statement-write.ts';
import { buildAbortSql, buildDefinitionCheck, type Table } from './tables.ts';
import { quoteElement } from './values.ts';

/** A step with more text than this runs separately, so that it does not delay a group. */
export const MAX_SHARED_LENGTH = 65_536;

/** The statements for all steps that differ only in their values. */
export interface StatementForm {
  /** Returns a row that starts with `saga` and `step` for each step that it applied. */
  readonly statement: Statement;
  /** Checks the settings, triggers and rules. Runs after `statement`, whose locks prevent new triggers and rules. */
  readonly guard: Statement;
  /** Whether the outcome of a step could depend on the other steps of its statement. */
  readonly needsStatementPerStep: boolean;
}

export interface SharedStep {
  readonly form: StatementForm;
  readonly attempt: AttemptContext;
  /** Identifies the row that the step changes, unless it inserts one. A statement can change a row only once. */
  readonly rowKey?: string;
  /** The text of each of the form's `InputColumn`s. */
  readonly values: RowImage;
}

export interface InputColumn {
  readonly name: string;
  readonly type: string;
}

/**
 * A step that waits for a lock must not delay the rest of its group, and the short lock timeout also ends a deadlock
 * between groups. The plan is cached, so it must use indexes even if the tables are still small.
 */
export const SET_SHARED_SETTINGS = createNamedStatement(
  `SELECT set_config('lock_timeout', '5', true), set_config('statement_timeout', '500', true),
    set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)`,
);

/** `sql` must end in an output list, which `fromSql` follows. `kind` is the command that it runs on `table`. */
export function createStatementForm(
  table: Table,
  kind: TableCommand['kind'],
  sql: string,
  fromSql = '',
): StatementForm {
  const hasNoRulesSql = `NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = ${table.oid} AND ev_enabled <> 'D')`;
  return {
    statement: {
      // The output includes the table's columns, as nulls, so that the prepared statement fails if they change.
      ...createNamedStatement(`${sql}, (NULL::${table.sql}).* ${fromSql}`, table.definition),
      onPrepare: buildDefinitionCheck(table),
    },
    guard: createNamedStatement(
      `SELECT CASE WHEN ${buildGuardSql(table, kind)} AND ${hasNoRulesSql} THEN 0 ELSE ${buildAbortSql('pg_backend_pid()')} END`,
    ),
    // Such constraints are checked after all rows of a statement, and a policy does not see the statement's other rows.
    needsStatementPerStep: table.hasDeferrableConstraints || table.isSelfReferencing || table.hidesRows,
  };
}

/** Returns a query with a row for each step: its 1-based `ordinal`, its `saga` and `step`, and `columns`. */
export function buildInputSql(columns: readonly InputColumn[]): string {
  const allColumns = [{ name: 'saga', type: 'uuid' }, { name: 'step', type: 'integer' }, ...columns];
  return `SELECT ordinal, ${allColumns.map(({ name, type }) => `${name}::${type} AS ${name}`).join(', ')}
    FROM unnest(${allColumns.map((_column, index) => `$${index + 1}::text[]`).join(', ')})
      WITH ORDINALITY AS texts(${allColumns.map(({ name }) => name).join(', ')}, ordinal)`;
}

/** Returns the parameter values of `buildInputSql`. */
export function encodeInput(steps: readonly Pick<SharedStep, 'attempt' | 'values'>[]): string[] {
  const columns = [
    steps.map(({ attempt }) => attempt.saga),
    steps.map(({ attempt }) => attempt.step),
    ...steps[0]!.values.map((_value, index) => steps.map(({ values }) => quoteElement(values[index] ?? null))),
  ];
  return columns.map((elements) => `{${elements.join(',')}}`);
}

/**
 * Commits `steps` in one round trip. Returns the steps that were applied, each with the columns that follow `saga` and
 * `step` in its returned row.
 */
export async function commitSharedSteps(
  session: PostgresSession,
  steps: readonly SharedStep[],
): Promise<Map<SharedStep, RowImage>> {
  const results = new Map<SharedStep, RowImage>();
  const stepsByKey = new Map(steps.map((step) => [`${step.attempt.saga} ${step.attempt.step}`, step]));
  const onRow = (row: RowImage): void => void results.set(stepsByKey.get(`${row[0]} ${row[1]}`)!, row.slice(2));
  const stepsByForm = Map.groupBy(steps, ({ form }) => form);
  session.queue(SET_SHARED_SETTINGS);
  for (const [{ statement }, formSteps] of stepsByForm) {
    for (const statementSteps of splitIntoStatements(formSteps))
      session.queue({ ...statement, values: encodeInput(statementSteps), onRow });
  }
  const guards = [...stepsByForm.keys()].map(({ guard }) => guard);
  session.queue(...guards.slice(0, -1));
  await session.commit(guards.at(-1)!);
  return results;
}

/** Puts the n-th step on each row into the n-th statement. */
function splitIntoStatements(steps: readonly SharedStep[]): SharedStep[][] {
  if (steps[0]!.form.needsStatementPerStep) return steps.map((step) => [step]);
  const statements: SharedStep[][] = [];
  const stepCountsByRow = new Map<string | undefined, number>();
  for (const step of steps) {
    const statementIndex = stepCountsByRow.get(step.rowKey) ?? 0;
    if (step.rowKey !== undefined) stepCountsByRow.set(step.rowKey, statementIndex + 1);
    (statements[statementIndex] ??= []).push(step);
  }
  return statements;
}
