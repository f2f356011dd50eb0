import { extname } from 'node:path';
import { type Command, Option } from 'commander';
import type { Explanation, QueryOf, QueryResult, ResultFormat, SourceSummary } from '#client';
import { formatDuration, formatCountWithNoun } from '#client/formatting';
import {
  addCommand,
  withPagingOptions,
  createParamOption,
  parsePositiveInteger,
  withSession,
  withSqlOptions,
} from '../define.ts';
import { UsageError } from '../exit.ts';
import type { Session } from '../session.ts';
import type { Output } from '../terminal/output.ts';
import { writeOutput } from '../terminal/write-output.ts';
import { formatLocalTime } from '../terminal/text.ts';

interface ResultOptions {
  readonly param?: string[];
  readonly format?: ResultFormat | 'table';
  readonly output?: string;
  readonly maxRows?: number;
  readonly verbose?: boolean;
}

/** Fetches one result, either as parsed rows for a table or as a byte stream for export. */
interface ResultFetcher {
  fetchRows(maxRows?: number): Promise<QueryResult>;
  fetchBytes(format: ResultFormat): Promise<AsyncIterable<Uint8Array>>;
}

const DEFAULT_MAX_TERMINAL_ROWS = 1000;
const FORMAT_BY_EXTENSION: Record<string, ResultFormat> = {
  '.json': 'json',
  '.ndjson': 'ndjson',
  '.jsonl': 'ndjson',
  '.arrow': 'arrow',
  '.arrows': 'arrow',
  '.csv': 'csv',
};

export function addQueryCommands(fabric: Command): void {
  const query = addCommand(fabric, 'query [sql]', 'Run a T-SQL SELECT across the sources', [
    '"SELECT TOP 10 * FROM orders"',
    '-v -p least=100 --sql "SELECT * FROM orders WHERE total > @least"',
    '--file report.sql --output report.csv',
  ]);
  withSqlOptions(query)
    .option('--explain', 'show the request for each source, without running the query')
    .option(
      '--max-rows <n>',
      `the row limit (default: none, or ${DEFAULT_MAX_TERMINAL_ROWS} in a table on a terminal)`,
      parsePositiveInteger,
    );
  withResultOptions(query).action(
    withSession(
      async (
        session,
        text: string | undefined,
        options: ResultOptions & { sql?: string; file?: string; explain?: boolean },
      ) => {
        const { client, input, out } = session;
        const sql = await input.readSql(options, text);
        const parameters = input.parsePairs(options.param);
        if (options.explain) return printExplanation(out, await client.explain(sql, parameters));
        await printResult(session, options, {
          fetchRows: (maxRows) => client.query(sql, parameters, { maxRows }),
          fetchBytes: (format) => client.exportQuery(sql, parameters, { format, maxRows: options.maxRows }),
        });
      },
    ),
  );

  const execute = addCommand(fabric, 'cap-exec', 'Run a procedure that reads (SpRead)', [
    '--table orders_of --param customerId=42',
  ]).requiredOption('--table <name>', "the procedure's capability");
  withResultOptions(execute).action(
    withSession(async (session, options: ResultOptions & { table: string }) => {
      const { client, input } = session;
      const parameters = input.parsePairs(options.param);
      await printResult(session, options, {
        fetchRows: () => client.executeCapability(options.table, parameters),
        fetchBytes: (format) => client.exportCapability(options.table, parameters, { format }),
      });
    }),
  );

  withPagingOptions(
    addCommand(fabric, 'query-log [id]', 'List past queries, or show one', ['', '--status failed --limit 5']),
  )
    .option('--status <status>', 'only queries with this status')
    .option('--search <text>', 'only queries whose SQL contains this text')
    .action(
      withSession(async ({ client, out }, id: string | undefined, filter: QueryOf<'GET /api/query-log'>) => {
        if (id === undefined) {
          const page = await client.listQueries(filter);
          return out.printPage(page, page.queries, {
            ID: ({ requestId }) => requestId,
            STARTED: ({ startedAt }) => formatLocalTime(startedAt),
            STATUS: ({ status }) => status,
            ROWS: ({ rowCount }) => rowCount,
            SQL: ({ originalSql }) => originalSql.replace(/\s+/g, ' ').trim(),
          });
        }
        const loggedQuery = await client.getQuery(id);
        out.printResult(loggedQuery, () => {
          const { status, keyName, parameters, rowCount, error } = loggedQuery;
          out.printText(`${loggedQuery.originalSql.trim()}\n`);
          out.printRecord({
            status,
            started: formatLocalTime(loggedQuery.startedAt),
            took: formatDuration(loggedQuery.totalMs),
            key: keyName,
            parameters,
            rows: rowCount,
            error: error?.detail,
          });
          printSources(out, loggedQuery.sourceSummaries);
        });
      }),
    );
}

function withResultOptions(command: Command): Command {
  const formats = ['table', 'csv', 'raw-csv', 'json', 'ndjson', 'arrow'];
  return command
    .addOption(createParamOption())
    .addOption(new Option('--format <format>', 'by default a table on a terminal, and otherwise CSV').choices(formats))
    .option('-o, --output <file>', 'write the rows to a file, in the format of its extension')
    .option('-v, --verbose', "after the table, show each source's request and row count");
}

async function printResult({ out }: Session, options: ResultOptions, fetcher: ResultFetcher): Promise<void> {
  const format = resolveFormat(options, out.isJson);
  if (format !== 'table') return writeOutput(await fetcher.fetchBytes(format), options.output);

  const limit = options.maxRows ?? (process.stdout.isTTY ? DEFAULT_MAX_TERMINAL_ROWS : undefined);
  const { columns, rows, totalMs, sourceSummaries } = await fetcher.fetchRows(limit && limit + 1);
  const headings = columns.map(({ name }) => name);
  const visibleRows = rows.slice(0, limit);
  out.printRows({ headings, rows: visibleRows.map((row) => headings.map((name) => row[name])) });
  const truncationNote = rows.length > visibleRows.length ? '. There are more rows: --output FILE saves them all.' : '';
  out.printLine([
    'dim',
    `${formatCountWithNoun(visibleRows.length, 'row')} in ${formatDuration(totalMs)}${truncationNote}`,
  ]);
  if (options.verbose) printSources(out, sourceSummaries);
}

function resolveFormat(
  { format: requestedFormat, output, verbose }: ResultOptions,
  isJson: boolean,
): ResultFormat | 'table' {
  const defaultFormat =
    output === undefined
      ? process.stdout.isTTY || verbose
        ? 'table'
        : 'csv'
      : FORMAT_BY_EXTENSION[extname(output).toLowerCase()];
  const format = requestedFormat ?? (isJson ? 'json' : defaultFormat);
  if (format === undefined)
    throw new UsageError(`Cannot infer a format from the file name "${output}". Pass --format.`);
  if (format === 'table' && output !== undefined) throw new UsageError('--output takes any format but table.');
  if (format === 'arrow' && output === undefined && process.stdout.isTTY)
    throw new UsageError('Arrow is a binary format. Pass --output.');
  if (verbose && format !== 'table' && format !== 'json')
    throw new UsageError(
      `--verbose cannot be combined with ${format}. "kiwi fabric query-log" shows the same details afterwards.`,
    );
  return format;
}

function printExplanation(out: Output, explanation: Explanation): void {
  out.printResult(explanation, () => {
    out.printTable(explanation.columns, { COLUMN: ({ name }) => name, TYPE: ({ type }) => type });
    printSources(out, explanation.sourceSummaries);
  });
}

function printSources(
  out: Output,
  summaries: readonly (Explanation['sourceSummaries'][number] & Partial<SourceSummary>)[],
): void {
  for (const summary of summaries) {
    const {
      tableName,
      dataSourceName,
      rowsFetched,
      durationMs,
      pushedPredicates,
      pushedKeys,
      joinedTables,
      executedSql,
    } = summary;
    const pushdownKinds = Object.entries(summary).flatMap(([name, isPushed]) =>
      name.endsWith('Pushdown') && isPushed ? [name.replace('Pushdown', '')] : [],
    );
    const fetchSummary =
      typeof rowsFetched === 'number'
        ? `: ${formatCountWithNoun(rowsFetched, 'row')} in ${formatDuration(durationMs!)}`
        : '';
    out.printLine();
    out.printLine(['bold', [tableName, ...joinedTables].join(', ')], ` from ${dataSourceName}${fetchSummary}`);
    out.printRecord({
      '  pushed down': pushdownKinds.join(', ') || 'nothing',
      '  predicates': pushedPredicates.join(' AND ') || undefined,
      '  keys': pushedKeys.join(', ') || undefined,
      '  executed': executedSql.replace(/\s*\n\s*/g, ' '),
    });
  }
}
