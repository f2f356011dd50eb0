import {
  type FetchContext,
  type FetchSummary,
  listInputs,
  type Reader,
  type ScanPlan,
  type ScanRequest,
} from '#connector';
import { FabricError } from '#errors';
import type { JsonObject } from '#json';
import { toHttpFailure } from '#http/client';
import { getFieldValue } from '../rest/rest-reader.ts';
import { decodeDefinition } from './definition-format.ts';
import type { Definition } from './operation.ts';
import { extractRows } from './rows.ts';
import type { CallResult, SoapClient } from './soap-client.ts';

const MAX_RESPONSE_BYTES = 64 * 1024 * 1024;
const BATCH_ROWS = 5000;

/** Reads an operation as a table, with its inputs from the query's parameters. */
export class SoapReader implements Reader {
  constructor(
    private readonly sourceName: string,
    private readonly client: SoapClient,
  ) {}

  planScan(request: ScanRequest): ScanPlan {
    const operation = decodeDefinition(request.table.definition);
    const inputs = listInputs(request);
    const sendCall = this.client.prepareCall(operation, inputs);
    const fetchRows = async ({ signal, deadline, writeRows }: FetchContext): Promise<FetchSummary> => {
      const result = await sendCall({
        // Longer than the deadline, so that `signal` reports the timeout.
        timeoutMs: deadline - performance.now() + 1000,
        maxResponseBytes: MAX_RESPONSE_BYTES,
        isForQuery: true,
        signal,
      });
      signal.throwIfAborted();
      const rows = extractRows(this.getOutput(result, operation), operation.rowsPath);
      for (let start = 0; start < rows.length; start += BATCH_ROWS) {
        const batch = rows.slice(start, start + BATCH_ROWS);
        await writeRows(batch.map((row) => request.columns.map(({ name }) => getFieldValue(row, name))));
      }
      return { rowCount: rows.length };
    };
    const statement = `${operation.name}(${Object.keys(inputs).join(', ')})`;
    return { statement, filters: [], isProjected: false, isPaged: false, fetch: fetchRows };
  }

  private getOutput(result: CallResult, { name }: Definition): JsonObject {
    if (result.kind === 'output') return result.output;
    const cause =
      result.kind === 'httpFailure'
        ? toHttpFailure(result.httpResult, { label: () => name, isUndo: false }).message
        : result.kind === 'incomplete'
          ? `${name} returned a body that is incomplete or over ${MAX_RESPONSE_BYTES} bytes.`
          : result.message;
    const code = result.kind === 'fault' && result.fault.isRejection ? 'QUERY_FAILED' : 'SOURCE_UNAVAILABLE';
    throw new FabricError(code, `Source "${this.sourceName}" could not be read. ${cause}`);
  }
}
