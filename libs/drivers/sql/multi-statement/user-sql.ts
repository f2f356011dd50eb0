import type { JsonObject } from '#json';
import type { UserCommand } from '../../base/commands.ts';
import { createStepFailure } from '../../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import { runDetectingReadOnly } from '../read-only.ts';
import type { EncodedRows, ReceiptContent } from '../receipt-content.ts';
import { RowCollector } from './connection.ts';
import type { TransactionPurpose, Session, UserSqlSyntax } from './dialect.ts';

export function validateUserSql(sql: string, userSql: UserSqlSyntax, keepsReceipts: boolean): string | undefined {
  return sql.includes('\0') ? 'The SQL contains a NUL character.' : userSql.validateSql(sql, keepsReceipts);
}

export async function runUserSql(
  session: Session,
  command: UserCommand,
  purpose: TransactionPurpose,
): Promise<ReceiptContent> {
  await session.dialect.prepareUserSql?.(session, command, purpose);
  const content =
    command.kind === 'sql'
      ? await runDetectingReadOnly(
          command,
          () => countWrites(session),
          () => runSqlText(session, command.text, command.parameters, purpose),
        )
      : await callProcedure(session, command);
  return session.dialect.finishUserSql(session, content);
}

async function countWrites(session: Session): Promise<string | null> {
  const values = (await session.queryRows(session.dialect.writeCountSql)).flat();
  return values.length === 0 || values.includes(null) ? null : values.join();
}

/**
 * Runs SQL text. The row count is the total of all writing statements, or else the number of returned rows. The output
 * rows are the last result set.
 */
async function runSqlText(
  session: Session,
  text: string,
  parameters: JsonObject,
  purpose: TransactionPurpose,
): Promise<ReceiptContent> {
  const { userSql } = session.dialect;
  const errorMessage = validateUserSql(text, userSql, purpose !== 'user_without_receipts');
  if (errorMessage) throw createStepFailure(errorMessage);
  const statements = userSql.buildStatements(text, parameters);
  const collector = new RowCollector(MAX_OUTPUT_ROWS, true);
  let affectedRowCount: number | undefined;
  let isRowCountUnknown = false;
  for (const { verb, sql } of statements) {
    const previousColumns = collector.columns;
    const result = await session.connection.send(sql, collector);
    const returnedRowCount = collector.columns === previousColumns ? 0 : collector.returnedRowCount;
    const isWrite =
      /^(?:insert|update|delete|replace)$/.test(verb) || (verb === 'with' && result.affectedRowCount !== undefined);
    if (isWrite) affectedRowCount = (affectedRowCount ?? 0) + (result.affectedRowCount ?? returnedRowCount);
    else isRowCountUnknown ||= !/^(?:select|with|values|table|set|\()$/.test(verb);
  }
  return {
    ...toEncodedRows(collector),
    rowCount: affectedRowCount ?? collector.returnedRowCount,
    isRowCountUnknown,
    truncated: collector.returnedRowCount > collector.rows.length,
  };
}

async function callProcedure(
  session: Session,
  { procedure, parameters }: UserCommand & { kind: 'call' },
): Promise<ReceiptContent> {
  const [collector, outCollector] = [new RowCollector(MAX_OUTPUT_ROWS, true), new RowCollector(1, true)];
  await session.dialect.procedures!.call(session, procedure, parameters, collector, outCollector);
  return { ...toEncodedRows(collector), rowCount: collector.returnedRowCount, out: toEncodedRows(outCollector) };
}

function toEncodedRows({ columns, rows }: RowCollector): EncodedRows {
  return { columns: columns.map(({ name }) => name), codecs: columns.map(({ codec }) => codec), rows };
}
