import type { SourceConfig } from '#connector';
import { createStepFailure } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { Dialect, TransactionPurpose, TransactionScript } from '../multi-statement/dialect.ts';
import { loadReferencingForeignKeys, lockTable, loadTables } from './catalog.ts';
import { parseSqlServerConfig } from './config.ts';
import { SqlServerConnection } from './connection.ts';
import { NO_SUCH_OBJECT } from './errors.ts';
import { sqlServerProcedures } from './procedures.ts';
import { sqlServerScanDialect } from './scans.ts';
import { sqlServerStatements } from './statements.ts';
import { sqlServerUndoDialect } from './undo-dialect.ts';
import { buildTimeCondition } from './time-conditions.ts';
import { sqlServerUserSql } from './user-sql.ts';
import { decodeValue, encodeValue, buildImageSql, buildImageLiteral, buildTextLiteral } from './values.ts';

const IDLE_TIMEOUT_MS = 60_000;
/**
 * A temporary table created inside the transaction. A rollback drops it and a commit keeps it, which shows whether user
 * SQL ended the transaction.
 */
const MARKER_TABLE = '#kiwi_begun';
const MARKER_EXISTS_SQL = `OBJECT_ID('tempdb..${MARKER_TABLE}') IS NOT NULL`;
/** The views need VIEW SERVER STATE. A write to a linked server makes the transaction distributed, which is type 4. */
const WRITE_COUNT_SQL = `DECLARE @count bigint; BEGIN TRY
  SELECT @count = SUM(database_transaction_log_record_count) FROM sys.dm_tran_database_transactions d
  JOIN sys.dm_tran_active_transactions t ON t.transaction_id = d.transaction_id
  WHERE t.transaction_id = CURRENT_TRANSACTION_ID() AND t.transaction_type <> 4
  END TRY BEGIN CATCH END CATCH; SELECT CONVERT(varchar(20), @count)`;

export function createSqlServerDialect(source: SourceConfig): Dialect {
  const { client, location, masked } = parseSqlServerConfig(source);
  return {
    location,
    maskedConnectionString: masked,
    maxConcurrentWriters: Infinity,
    idleTimeoutMs: IDLE_TIMEOUT_MS,
    connect: () => SqlServerConnection.open(client),
    buildTransactionScript,
    listReadOnlyStatements: (timeoutMs) => [`SET LOCK_TIMEOUT ${timeoutMs}`],
    undo: sqlServerUndoDialect,
    async finishUserSql(session, result) {
      const [[isIntact] = []] = await session.queryRows(`SELECT IIF(@@TRANCOUNT = 2 AND ${MARKER_EXISTS_SQL}, 1, 0)`);
      if (isIntact === '1') return result;
      throw createStepFailure(
        'A step is one transaction, so its SQL and procedures must neither end that transaction nor leave a nested transaction open.',
      );
    },
    writeCountSql: WRITE_COUNT_SQL,
    statements: sqlServerStatements,
    receipts: {
      createSql:
        `IF OBJECT_ID('${RECEIPTS_TABLE}') IS NULL CREATE TABLE ${RECEIPTS_TABLE} (saga nchar(36) NOT NULL, ` +
        'step int NOT NULL, state varchar(16) NOT NULL, write_order bigint NULL, content nvarchar(max) NULL, ' +
        'created_at datetime2 NOT NULL DEFAULT SYSUTCDATETIME(), PRIMARY KEY (saga, step) WITH (IGNORE_DUP_KEY = ON))',
      keepExistingClause: '',
      noWaitHint: 'WITH (READUNCOMMITTED)',
      contentLengthSql: 'LEN(content)',
      isMissingTableError: ({ code, message }) => code === NO_SUCH_OBJECT && message.includes(RECEIPTS_TABLE),
    },
    listTables: loadTables,
    lockTable,
    listForeignKeysTo: loadReferencingForeignKeys,
    buildImageSql: (column) => buildImageSql(column.sql, column),
    formatLiteral: buildImageLiteral,
    encode: encodeValue,
    buildConditionSql: buildTimeCondition,
    decode: decodeValue,
    quoteText: buildTextLiteral,
    userSql: sqlServerUserSql,
    procedures: sqlServerProcedures,
    scanDialect: sqlServerScanDialect,
    // `rejected` matches a missing procedure parameter (201) and user-defined errors (50000 and above).
    readErrorCodes: { rejected: /^(?:201|[5-9]\d{4}|\d{6,})$/, missingObject: /^(?:207|208|2812)$/ },
  };
}

/**
 * Returns the statements that begin and end a transaction. With implicit transactions, BEGIN opens two nesting levels,
 * so an extra COMMIT in a procedure commits nothing. Writes that a procedure or trigger makes after its own ROLLBACK
 * are not committed either.
 */
function buildTransactionScript(purpose: TransactionPurpose, timeoutMs: number): TransactionScript {
  const begin = `SET LOCK_TIMEOUT ${timeoutMs}; SET XACT_ABORT OFF; SET IMPLICIT_TRANSACTIONS ON; BEGIN TRANSACTION`;
  const commit = ['COMMIT; COMMIT; SET IMPLICIT_TRANSACTIONS OFF'];
  const rollBack = 'IF @@TRANCOUNT > 0 ROLLBACK; SET IMPLICIT_TRANSACTIONS OFF';
  if (purpose === 'own') return { begin: [begin], commit, rollBack: [rollBack] };
  return {
    begin: [begin, `CREATE TABLE ${MARKER_TABLE} (n int)`],
    commit,
    rollBack: [rollBack, `IF ${MARKER_EXISTS_SQL} THROW 50000, 'The transaction was already committed.', 1`],
    mayCommitEarly: true,
  };
}
