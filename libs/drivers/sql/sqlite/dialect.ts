import { resolve } from 'node:path';
import { createConnectionStringError, parseConnectionString, assertKnownSettings, assertScheme } from '#connections';
import type { SourceConfig } from '#connector';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { Dialect } from '../multi-statement/dialect.ts';
import { createStandardStatements } from '../multi-statement/statements.ts';
import { createStatementSplitter, type SplitterSyntax } from '../multi-statement/statement-splitter.ts';
import { listForeignKeysTo, lockTable, listTables } from './catalog.ts';
import { SqliteConnection } from './connection.ts';
import { scanDialect } from './scans.ts';
import { undoDialect } from './undo-dialect.ts';
import { buildTimeCondition } from './time-conditions.ts';
import { decodeValue, encodeValue, buildImageSql, formatLiteral, formatParameter, quoteText } from './values.ts';

const IDLE_TIMEOUT_MS = 60_000;
// Settings that are accepted and ignored, because connection strings written for other clients contain them.
const IGNORED_SETTINGS = 'version cache pooling defaulttimeout foreignkeys';
const ALLOWED_STATEMENT_PATTERN = /^(?:select|insert|update|delete|replace|with|values|create|alter|drop)\b/;

const syntax: SplitterSyntax = {
  tokens: /--[^\n]*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|@?[\p{L}_][\p{L}\d_$]*|;/gu,
  validateStatement: (leadingText) =>
    ALLOWED_STATEMENT_PATTERN.test(leadingText)
      ? undefined
      : `A step is one transaction on a shared connection, so its SQL cannot contain ${leadingText.split(' ')[0]?.toUpperCase()}.`,
  formatLiteral: formatParameter,
};

export function createSqliteDialect(source: SourceConfig): Dialect {
  const { path, maskedConnectionString } = parseConfig(source);
  return {
    location: `sqlite://${path}`,
    maskedConnectionString,
    maxConcurrentWriters: 1,
    idleTimeoutMs: IDLE_TIMEOUT_MS,
    connect: async () => new SqliteConnection(path),
    buildTransactionScript: (_purpose, timeoutMs) => ({
      begin: [`PRAGMA busy_timeout = ${timeoutMs}`, 'BEGIN IMMEDIATE'],
      commit: ['COMMIT'],
      rollBack: ['ROLLBACK'],
    }),
    listReadOnlyStatements: (timeoutMs) => [`PRAGMA busy_timeout = ${timeoutMs}`, 'PRAGMA query_only = ON'],
    undo: undoDialect,
    finishUserSql: async (_session, content) => content,
    writeCountSql: 'SELECT total_changes()',
    statements: createStandardStatements({ forUpdate: '', defaultRow: 'DEFAULT VALUES', buildImageSql }),
    receipts: {
      createSql:
        `CREATE TABLE IF NOT EXISTS ${RECEIPTS_TABLE} (saga text NOT NULL, step integer NOT NULL, state text NOT NULL, ` +
        'write_order integer, content text, created_at text NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (saga, step))',
      keepExistingClause: 'ON CONFLICT DO NOTHING',
      isMissingTableError: ({ message }) => message.startsWith(`no such table: ${RECEIPTS_TABLE}`),
    },
    listTables,
    lockTable,
    listForeignKeysTo,
    buildImageSql,
    formatLiteral,
    encode: encodeValue,
    buildConditionSql: buildTimeCondition,
    decode: decodeValue,
    quoteText,
    userSql: createStatementSplitter(syntax),
    scanDialect,
    readErrorCodes: { rejected: /^SQLITE_TOOBIG$/, missingObject: /^MISSING$/ },
  };
}

function parseConfig(source: SourceConfig): { path: string; maskedConnectionString: string } {
  assertScheme(source, 'sqlite');
  const { settings, masked: maskedConnectionString } = parseConnectionString(source);
  if (settings.has('user') || settings.has('password'))
    throw createConnectionStringError('has credentials, which SQLite does not take');
  assertKnownSettings(settings, 'datasource', `host database ${IGNORED_SETTINGS}`);
  // The path of a URL is parsed as a host and a database.
  const [host = '', database] = [settings.get('host'), settings.get('database')];
  const path = database === undefined ? host : `${host}/${database}`;
  if (path === '' || path.endsWith(':memory:'))
    throw createConnectionStringError('names no file', 'Write it as Data Source=/path/to/file.db.');
  return { path: resolve(path), maskedConnectionString };
}
