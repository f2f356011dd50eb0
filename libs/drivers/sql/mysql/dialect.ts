import { randomUUID } from 'node:crypto';
import type { SourceConfig } from '#connector';
import { STALLED_CLIENT_TIMEOUT_MS } from '../../base/deadline.ts';
import { createStepFailure } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { Dialect, TransactionPurpose, TransactionScript, Session } from '../multi-statement/dialect.ts';
import { createStandardStatements } from '../multi-statement/statements.ts';
import { createStatementSplitter, type SplitterSyntax } from '../multi-statement/statement-splitter.ts';
import { splitIntoChunks } from '../multi-statement/table-sql.ts';
import type { EncodedRows } from '../receipt-content.ts';
import { loadReferencingForeignKeys, lockTable, loadTables } from './catalog.ts';
import { parseMysqlConfig } from './config.ts';
import { MysqlConnection } from './connection.ts';
import { estimateQuery } from './estimate.ts';
import { NO_SUCH_TABLE } from './errors.ts';
import { buildEpochSecondsSql } from './instants.ts';
import { mysqlProcedures } from './procedures.ts';
import { mysqlScanDialect } from './scans.ts';
import { mysqlUndoDialect } from './undo-dialect.ts';
import { findNonTransactionalTable } from './non-transactional-tables.ts';
import {
  decodeValue,
  encodeValue,
  buildImageSql,
  buildImageLiteral,
  buildParameterLiteral,
  buildTextLiteral,
} from './values.ts';

const STALLED_CLIENT_TIMEOUT_SECONDS = STALLED_CLIENT_TIMEOUT_MS / 1000;

/** Keeps the server's `sql_mode`, except that truncating a value is an error and CHAR values are not padded. */
const STEP_SETTINGS_SQL = `SET NAMES utf8mb4, time_zone = DEFAULT, sql_select_limit = 18446744073709551615, sql_safe_updates = 0,
  sql_mode = concat_ws(',', 'STRICT_ALL_TABLES', nullif(replace(@@global.sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', 'STRICT_ALL_TABLES'), '')),
  wait_timeout = ${STALLED_CLIENT_TIMEOUT_SECONDS}, net_write_timeout = ${STALLED_CLIENT_TIMEOUT_SECONDS}, completion_type = 'NO_CHAIN'`;

const AT_MOST_ONCE_HINT = 'Set "receipts": false on the source to run it at most once.';
const IDENTIFIER_PATTERN = String.raw`[\p{L}_][\p{L}\d_$]*`;
const buildQuotedPattern = (quote: string): string =>
  String.raw`${quote}[^${quote}\\]*(?:\\[^][^${quote}\\]*)*${quote}?`;
const NON_COMMITTING_STATEMENT = /^(?:select|insert|update|delete|replace|with|call|do|values|table|\(|set @)(?: |$)/;

const syntax: SplitterSyntax = {
  tokens: new RegExp(
    [
      String.raw`(?:#|--(?=\s|$))[^\n]*|/\*[^]*?(?:\*/|$)`,
      buildQuotedPattern("'"),
      buildQuotedPattern('"'),
      '`[^`]*`?',
      `@{0,2}${IDENTIFIER_PATTERN}|[@(;]`,
    ].join('|'),
    'gu',
  ),
  validateStatement(leadingTokens, keepsReceipts) {
    if (!keepsReceipts || NON_COMMITTING_STATEMENT.test(leadingTokens)) return undefined;
    return `A step is one transaction, and MySQL may commit at ${leadingTokens.split(' ')[0]?.toUpperCase()}. ${AT_MOST_ONCE_HINT}`;
  },
  formatLiteral: buildParameterLiteral,
};

export function createMysqlDialect(source: SourceConfig): Dialect {
  const config = parseMysqlConfig(source);
  return {
    location: config.location,
    maskedConnectionString: config.masked,
    maxConcurrentWriters: Infinity,
    // `wait_timeout`, which releases an unresponsive worker's locks, also closes idle connections.
    idleTimeoutMs: STALLED_CLIENT_TIMEOUT_MS / 2,
    connect: () => MysqlConnection.open(config),
    buildTransactionScript,
    listReadOnlyStatements: (timeoutMs) => [
      `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_select_limit = 18446744073709551615, autocommit = 1,
        net_write_timeout = ${toSeconds(timeoutMs)}, ${buildLockTimeoutsSql(timeoutMs)}
        /*M! , max_statement_time = ${toSeconds(timeoutMs) + 1} */ /*!50708 , max_execution_time = ${timeoutMs + 1000} */`,
      'SET SESSION TRANSACTION READ ONLY',
    ],
    undo: mysqlUndoDialect,
    async prepareUserSql(session, command, purpose) {
      const table = await findNonTransactionalTable(session, command, syntax.tokens);
      if (!table) return;
      if (purpose === 'user')
        throw createStepFailure(`The command may write to ${table}, which has no transactions. ${AT_MOST_ONCE_HINT}`);
      // Without the savepoint, as after a commit, a later failure is reported as not rolled back.
      await session.query('RELEASE SAVEPOINT kiwi_start');
    },
    async finishUserSql(session, result) {
      const utcRows = await convertLocalTimestamps(session, result);
      await session.query(STEP_SETTINGS_SQL);
      return { ...result, ...utcRows };
    },
    writeCountSql: `SHOW SESSION STATUS WHERE Variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete')`,
    statements: createStandardStatements({ forUpdate: 'FOR UPDATE', defaultRow: '() VALUES ()', buildImageSql }),
    receipts: {
      createSql:
        `CREATE TABLE IF NOT EXISTS ${RECEIPTS_TABLE} (saga char(36) NOT NULL, step int NOT NULL, ` +
        'state varchar(16) NOT NULL, write_order bigint, content longtext, ' +
        'created_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (saga, step)) ' +
        'ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin',
      keepExistingClause: 'ON DUPLICATE KEY UPDATE state = state',
      isMissingTableError: ({ code, message }) => code === NO_SUCH_TABLE && message.includes(RECEIPTS_TABLE),
    },
    listTables: loadTables,
    lockTable,
    listForeignKeysTo: loadReferencingForeignKeys,
    buildImageSql,
    formatLiteral: buildImageLiteral,
    encode: encodeValue,
    decode: decodeValue,
    quoteText: buildTextLiteral,
    userSql: createStatementSplitter(syntax),
    procedures: mysqlProcedures,
    scanDialect: mysqlScanDialect,
    estimate: estimateQuery,
    // 1644 is a procedure's SIGNAL, and 1792 a write in a read-only transaction. 1054, 1146 and 1305 are a missing
    // column, table and routine.
    readErrorCodes: { rejected: /^(?:1242|1644|1792)$/, missingObject: /^(?:1054|1146|1305)$/ },
  };
}

function buildTransactionScript(purpose: TransactionPurpose, timeoutMs: number): TransactionScript {
  // READ COMMITTED lets the writer's checks see rows that were committed while they waited for a lock.
  const settings = [
    `${STEP_SETTINGS_SQL}, ${buildLockTimeoutsSql(timeoutMs)}`,
    'SET TRANSACTION ISOLATION LEVEL READ COMMITTED',
  ];
  if (purpose === 'user') {
    // Inside an XA transaction, a statement that would commit fails instead. The transaction is never prepared, so it
    // cannot outlive its connection.
    const xid = `'kiwi-${randomUUID()}'`;
    return {
      begin: [`${settings[0]} /*!80029 , xa_detach_on_prepare = OFF */`, settings[1]!, `XA START ${xid}`],
      commit: [`XA END ${xid}`, `XA COMMIT ${xid} ONE PHASE`],
      rollBack: [`XA END ${xid}`, `XA ROLLBACK ${xid}`],
    };
  }
  const localTransaction = { begin: [...settings, 'START TRANSACTION'], commit: ['COMMIT'], rollBack: ['ROLLBACK'] };
  if (purpose === 'own') return localTransaction;
  // A commit releases the savepoint, so ROLLBACK TO fails if the user's SQL has committed.
  const [begin, rollBack] = [
    [...localTransaction.begin, 'SAVEPOINT kiwi_start'],
    ['ROLLBACK TO kiwi_start', 'ROLLBACK'],
  ];
  return { ...localTransaction, begin, rollBack, mayCommitEarly: true };
}

function toSeconds(timeoutMs: number): number {
  return Math.ceil(timeoutMs / 1000);
}

function buildLockTimeoutsSql(timeoutMs: number): string {
  return `innodb_lock_wait_timeout = ${toSeconds(timeoutMs)}, lock_wait_timeout = ${toSeconds(timeoutMs)}`;
}

/**
 * Converts TIMESTAMP values from the session's time zone to epoch seconds. The server converts them, because only it
 * has that zone's rules.
 */
async function convertLocalTimestamps(session: Session, { columns, codecs, rows }: EncodedRows): Promise<EncodedRows> {
  const localTimes = new Set(
    rows.flatMap((row) => row.filter((text, index) => text !== null && codecs[index] === 'local')),
  );
  const epochSecondsByLocalTime = new Map<string | null | undefined, string | null>();
  for (const chunk of splitIntoChunks([...localTimes].map((localTime) => [localTime]))) {
    const [epochSeconds = []] = await session.queryRows(
      `SELECT ${chunk.map(([localTime]) => buildEpochSecondsSql(buildTextLiteral(localTime!))).join(', ')}`,
    );
    for (const [index, [localTime]] of chunk.entries())
      epochSecondsByLocalTime.set(localTime, epochSeconds[index] ?? null);
  }
  return {
    columns,
    codecs: codecs.map((codec) => (codec === 'local' ? 'instant' : codec)),
    rows: rows.map((row) =>
      row.map((text, index) => (codecs[index] === 'local' ? (epochSecondsByLocalTime.get(text) ?? null) : text)),
    ),
  };
}
