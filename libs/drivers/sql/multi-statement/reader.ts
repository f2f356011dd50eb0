import type { Column, FetchContext, FetchSummary, Reader, ScanPlan, ScanRequest, PushdownQuery } from '#connector';
import { getRemainingMs } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import { retryOnceOnDisconnect, toReadError } from '../../base/read-errors.ts';
import { getColumnIndexes, planRead } from '../scan-plan.ts';
import { canPushDown } from '../pushdown-select.ts';
import { convertHexToBase64 } from '../values.ts';
import type { RowImage } from '../receipt-content.ts';
import type { ResultColumn, ResultSink } from './connection.ts';
import type { Dialect, Session } from './dialect.ts';
import type { Pool } from './pool.ts';

const CHARACTERS_PER_WRITE = 128 * 1024;

/** Writes rows as CSV, with the requested columns in the requested order. */
class CsvSink implements ResultSink {
  rowCount = 0;
  private csv = '';
  private fieldFormatters?: ((row: RowImage) => string)[];

  constructor(
    private readonly request: ScanRequest,
    private readonly context: FetchContext,
  ) {}

  onColumns(resultColumns: readonly ResultColumn[]): void {
    const { table, kind, columns } = this.request;
    if (this.fieldFormatters)
      throw new SourceError('rejected', `${table.sourceName} returns more than one result set.`);
    const resultIndexes = kind === 'Table' ? [...columns.keys()] : getColumnIndexes(this.request, resultColumns);
    this.fieldFormatters = resultIndexes.map(
      (resultIndex, index) => (row) =>
        formatCsvField(row[resultIndex] ?? null, columns[index]!, resultColumns[resultIndex]!),
    );
  }

  onRow(row: RowImage): Promise<void> | undefined {
    this.rowCount++;
    this.csv += `${this.fieldFormatters!.map((formatField) => formatField(row)).join()}\n`;
    return this.csv.length < CHARACTERS_PER_WRITE ? undefined : this.flush();
  }

  flush(): Promise<void> {
    const bytes = Buffer.from(this.csv);
    this.csv = '';
    return this.context.writeCsv(bytes);
  }
}

/** Reads for queries. It has its own connection pool, so that saga steps never wait for a query. */
export class MultiStatementReader implements Reader {
  constructor(
    private readonly sourceName: string,
    private readonly dialect: Dialect,
    private readonly pool: Pool,
  ) {}

  planScan(request: ScanRequest): ScanPlan {
    const { estimate } = this.dialect;
    return planRead(request, this.dialect.scanDialect, {
      select: (sql, context) => this.readRows(request, context, (session, sink) => session.connection.send(sql, sink)),
      estimate:
        estimate &&
        ((sql, { deadline, signal }) =>
          this.pool.runWithSession(deadline, (session) => estimate(session, sql), signal)),
      call: (inputs, context) =>
        this.readRows(request, context, (session, sink) =>
          this.dialect.procedures!.call(session, request.table, inputs, sink).finally(() => session.connection.reset()),
        ),
    });
  }

  canPushDown(query: PushdownQuery): boolean {
    return canPushDown(query, this.dialect.scanDialect);
  }

  private async readRows(
    request: ScanRequest,
    context: FetchContext,
    operation: (session: Session, sink: ResultSink) => Promise<unknown>,
  ): Promise<FetchSummary> {
    const { signal, deadline } = context;
    const runScan = async (session: Session, sink: ResultSink): Promise<void> => {
      await session.runAll(this.dialect.listReadOnlyStatements(Math.max(getRemainingMs(deadline), 1)));
      await operation(session, sink);
    };
    let csvSink = new CsvSink(request, context);
    try {
      await retryOnceOnDisconnect(
        () => {
          signal.throwIfAborted();
          // The lost connection may already have reported its columns to the previous sink.
          csvSink = new CsvSink(request, context);
          return this.pool.runWithSession(deadline, (session) => runScan(session, csvSink), signal);
        },
        () => csvSink.rowCount === 0,
      );
    } catch (error) {
      signal.throwIfAborted();
      throw toReadError(this.sourceName, error, this.dialect.readErrorCodes);
    }
    await csvSink.flush();
    return { rowCount: csvSink.rowCount };
  }
}

function formatCsvField(text: string | null, { type }: Column, { codec }: ResultColumn): string {
  if (text === null) return '';
  if (codec === 'bits') return BigInt(`0x0${text}`).toString();
  const value = type === 'Binary' ? convertHexToBase64(text) : text;
  return /^$|[",\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value;
}
