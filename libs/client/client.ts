import { parseJson } from '#json';
import type * as Api from './api-types.ts';
import { type BulkWaitOptions, pollUntilEnded } from './bulk-operations.ts';
import type { Saga } from './catalog-types.ts';
import { ConfigurationClient } from './configuration-client.ts';
import { escapeFormulas } from './csv.ts';
import {
  streamSagaEvents,
  getSagaAcrossRestarts,
  assertConditionsDefined,
  pollUntilInactive,
  submitSaga,
} from './sagas.ts';
import { type Bytes, readLines } from './streams.ts';
import {
  type Answer,
  type Call,
  type CallOptions,
  type ClientOptions,
  type QueryOf,
  type Route,
  Transport,
} from './transport.ts';
import { deleteFileWithTables } from './delete-file.ts';
import { type FileContent, type TableOptions, uploadFile, type UploadOptions, uploadTable } from './uploads.ts';
import type { Input, Inputs, JsonObject } from './values.ts';

const MEDIA_TYPES = {
  json: 'application/json',
  ndjson: 'application/x-ndjson',
  csv: 'text/csv',
  'raw-csv': 'text/csv',
  arrow: 'application/vnd.apache.arrow.stream',
};

/** `csv` is for spreadsheets: cells that would run as formulas are escaped. `raw-csv` leaves every value unchanged. */
export type ResultFormat = keyof typeof MEDIA_TYPES;
export type ExportOptions = CallOptions & { readonly format: ResultFormat };
export type QueryOptions = CallOptions & Pick<Api.QueryRequest, 'maxRows'>;
export type Rows<Row> = Omit<Api.QueryResult, 'rows'> & { rows: Row[] };

/** The `Prefer` header of calls that wait. 30 s is below the 60 s after which many proxies close an idle connection. */
const PREFER_WAIT = 'wait=30';

/** A client of one Kiwi Fabric server, for Node or a browser. A failed call rejects with a `KiwiFabricError`. */
export class KiwiFabricClient extends ConfigurationClient {
  readonly baseUrl: string;
  readonly #transport: Transport;

  constructor(baseUrl: string, apiKey: string, options: ClientOptions = {}) {
    super();
    this.#transport = new Transport(baseUrl, apiKey, options);
    this.baseUrl = this.#transport.baseUrl;
  }

  /** Calls any route of the API with types, such as `request('GET /api/files/{fileId}', { path: [id], signal })`. */
  override request<R extends Route>(route: R, call?: Call<R>): Promise<Answer<R>> {
    return this.#transport.requestJson(route, call);
  }

  // Queries

  /** Runs a query and returns all its rows. `Row` is a type assertion: rows are not validated against it. */
  async query<Row = JsonObject>(
    sql: string,
    parameters?: Inputs,
    { maxRows, signal }: QueryOptions = {},
  ): Promise<Rows<Row>> {
    const body = { sql, parameters, maxRows };
    return (await this.request('POST /api/query', { body, repeat: 'safe', signal })) as Rows<Row>;
  }
  /** Yields the rows as they arrive, in constant memory. */
  async *queryRows<Row = JsonObject>(sql: string, parameters?: Inputs, options?: QueryOptions): AsyncGenerator<Row> {
    for await (const lines of readLines(await this.exportQuery(sql, parameters, { ...options, format: 'ndjson' })))
      for (const row of parseJson(`[${lines.join()}]`) as Row[]) yield row;
  }
  /** Streams the result as bytes in `options.format`. Resolves once the query has succeeded. */
  exportQuery(sql: string, parameters: Inputs | undefined, options: QueryOptions & ExportOptions): Promise<Bytes> {
    return this.#exportResult('POST /api/query', { body: { sql, parameters, maxRows: options.maxRows } }, options);
  }
  explain(sql: string, parameters?: Inputs, options?: CallOptions): Promise<Api.Explanation> {
    return this.request('POST /api/query/explain', { body: { sql, parameters }, repeat: 'safe', ...options });
  }
  /** Runs an `SpRead` procedure. */
  executeCapability(tableName: string, parameters?: Inputs, options?: CallOptions): Promise<Api.QueryResult> {
    return this.request('POST /api/capabilities/{tableName}/execute', {
      path: [tableName],
      body: { parameters },
      repeat: 'safe',
      ...options,
    });
  }
  exportCapability(tableName: string, parameters: Inputs | undefined, options: ExportOptions): Promise<Bytes> {
    return this.#exportResult(
      'POST /api/capabilities/{tableName}/execute',
      { path: [tableName], body: { parameters } },
      options,
    );
  }
  listQueries(query?: QueryOf<'GET /api/query-log'>): Promise<Api.QueryLogPage> {
    return this.request('GET /api/query-log', { query });
  }
  getQuery(requestId: string): Promise<Api.QueryDetail> {
    return this.request('GET /api/query-log/{requestId}', { path: [requestId] });
  }
  lineage(name: string): Promise<Api.Lineage> {
    return this.request('GET /api/lineage/{name}', { path: [name] });
  }
  /** Generates a query with a language model. The query is validated but not run. */
  askSql(prompt: string, options?: CallOptions): Promise<Api.SqlDraft> {
    return this.request('POST /api/ai/sql', { body: { prompt }, ...options });
  }
  /** Generates a saga with a language model. The saga is planned but not run. */
  askSaga(prompt: string, options?: CallOptions): Promise<Api.SagaDraft> {
    return this.request('POST /api/ai/saga', { body: { prompt }, ...options });
  }

  // Sagas

  /** Runs a saga and waits, without a timeout, until it ends or needs attention. A compensated saga also resolves. */
  async runSaga<Id extends string = string, ChildId extends string = string>(
    saga: Saga<Id, ChildId>,
    options?: CallOptions,
  ): Promise<Api.SagaResult> {
    return pollUntilInactive(this.#transport, await submitSaga(this.#transport, saga, PREFER_WAIT, options), options);
  }
  /** Resolves as soon as the saga is stored. */
  startSaga<Id extends string = string, ChildId extends string = string>(
    saga: Saga<Id, ChildId>,
    options?: CallOptions,
  ): Promise<Api.SagaResult> {
    return submitSaga(this.#transport, saga, 'respond-async', options);
  }
  async waitForSaga(sagaId: string, options?: CallOptions): Promise<Api.SagaResult> {
    return pollUntilInactive(this.#transport, await getSagaAcrossRestarts(this.#transport, sagaId, options), options);
  }
  /**
   * Yields each event once, starting from the first, until the saga ends or needs attention. Reconnects automatically.
   */
  watchSaga(sagaId: string, options?: CallOptions): AsyncGenerator<Api.SagaEvent> {
    return streamSagaEvents(this.#transport, sagaId, options);
  }
  planSaga<Id extends string = string, ChildId extends string = string>(
    saga: Saga<Id, ChildId>,
    options?: CallOptions,
  ): Promise<Api.Plan> {
    return this.request('POST /api/sagas/plan', { body: saga, repeat: 'safe', ...options });
  }
  /** Tests, with real writes, that the saga's compensations restore its databases. A test that fails also resolves. */
  async testSaga<Id extends string = string, ChildId extends string = string>(
    test: Omit<Api.SagaTest, 'saga'> & { saga: Saga<Id, ChildId> },
    options?: CallOptions,
  ): Promise<Api.SagaTestResult> {
    assertConditionsDefined(test.saga);
    return this.request('POST /api/saga-tests', { body: test, ...options });
  }
  getSaga(sagaId: string, options?: CallOptions): Promise<Api.SagaResult> {
    return this.request('GET /api/sagas/{sagaId}', { path: [sagaId], ...options });
  }
  async sagaHistory(sagaId: string): Promise<Api.SagaEvent[]> {
    return (await this.request('GET /api/sagas/{sagaId}/events', { path: [sagaId] })).events;
  }
  /** Returns the saga's request, with its headers masked, and its plan. */
  sagaSubmission(sagaId: string): Promise<Api.SubmittedSaga> {
    return this.request('GET /api/sagas/{sagaId}/submission', { path: [sagaId] });
  }
  /** Returns the step's input, with its references resolved. */
  stepInput(sagaId: string, stepId: string): Promise<Api.StepInput> {
    return this.request('GET /api/sagas/{sagaId}/steps/{stepId}/input', { path: [sagaId, stepId] });
  }
  countSagas(period?: QueryOf<'GET /api/saga-counts'>['period']): Promise<Api.SagaCounts> {
    return this.request('GET /api/saga-counts', { query: { period } });
  }
  listSagas(query?: QueryOf<'GET /api/sagas'>): Promise<Api.SagaPage> {
    return this.request('GET /api/sagas', { query });
  }
  /** Resolves immediately. Use `waitForSaga` to wait for the compensation. */
  cancelSaga(sagaId: string): Promise<Api.SagaResult> {
    return this.request('POST /api/sagas/{sagaId}/cancel', { path: [sagaId] });
  }
  /** Erases a finished saga that has no open gap: its request, outputs, history and receipts. Its id stays taken. */
  eraseSaga(sagaId: string, options?: CallOptions): Promise<Api.Erasure> {
    return this.request('DELETE /api/sagas/{sagaId}', { path: [sagaId], repeat: 'safe', ...options });
  }
  /**
   * Starts a new saga from a compensated one, and resolves as soon as it is stored. A saga has at most one rerun, which a
   * repeated call returns.
   */
  rerunSaga(sagaId: string, body: Api.Rerun = {}, options?: CallOptions): Promise<Api.SagaResult> {
    const headers = { prefer: 'respond-async' };
    return this.request('POST /api/sagas/{sagaId}/rerun', {
      path: [sagaId],
      body,
      headers,
      repeat: 'safe',
      ...options,
    });
  }
  signalSaga(sagaId: string, name: string, body: Input = {}): Promise<Api.SagaResult> {
    return this.request('POST /api/sagas/{sagaId}/signals/{name}', { path: [sagaId, name], body, repeat: 'safe' });
  }
  listLocks(query?: QueryOf<'GET /api/locks'>): Promise<Api.LockPage> {
    return this.request('GET /api/locks', { query });
  }
  listGaps(query?: QueryOf<'GET /api/gaps'>): Promise<Api.GapPage> {
    return this.request('GET /api/gaps', { query });
  }
  /** Applies `repair` to a gap, then waits until the saga ends or needs attention again. */
  async repairGap(sagaId: string, stepId: string, repair: Api.Repair, options?: CallOptions): Promise<Api.SagaResult> {
    const call = { path: [sagaId, stepId], body: repair, headers: { prefer: PREFER_WAIT }, ...options };
    return pollUntilInactive(
      this.#transport,
      await this.request('POST /api/sagas/{sagaId}/gaps/{stepId}', call),
      options,
    );
  }

  // Bulk operations

  /** Resolves as soon as the operation and its matches are stored. With `dryRun`, only counts the matches. */
  createBulkOperation(body: Api.NewBulkOperation, options?: CallOptions): Promise<Api.CreatedBulkOperation> {
    return this.request('POST /api/bulk-operations', { body, ...options });
  }
  getBulkOperation(id: string, options?: CallOptions): Promise<Api.BulkOperation> {
    return this.request('GET /api/bulk-operations/{id}', { path: [id], ...options });
  }
  /** Resolves immediately. The operation ends after its current batch, which `waitForBulkOperation` waits for. */
  stopBulkOperation(id: string, options?: CallOptions): Promise<Api.BulkOperation> {
    return this.request('POST /api/bulk-operations/{id}/stop', { path: [id], repeat: 'safe', ...options });
  }
  /** Waits, also across a restart of the server, until the operation is completed or stopped. */
  waitForBulkOperation(id: string, options?: BulkWaitOptions): Promise<Api.BulkOperation> {
    return pollUntilEnded(this.#transport, id, options);
  }

  // Files

  uploadFile(content: FileContent, options?: UploadOptions): Promise<Api.StoredFile> {
    return uploadFile(this.#transport, content, options);
  }
  /** Uploads a file and registers it as a table. If registration fails, the upload and its source are deleted. */
  uploadTable(content: FileContent, options?: TableOptions): Promise<{ file: Api.StoredFile; table: Api.Capability }> {
    return uploadTable(this.#transport, content, options);
  }
  /** Creates an upload from base64 content, or from a file in a storage area. */
  createFile(body: Api.NewFile): Promise<Api.StoredFile> {
    return this.request('POST /api/files', { body });
  }
  async listFiles(): Promise<Api.StoredFile[]> {
    return (await this.request('GET /api/files')).files;
  }
  getFile(fileId: string): Promise<Api.StoredFile> {
    return this.request('GET /api/files/{fileId}', { path: [fileId] });
  }
  /** With `withTables`, first deletes the sources that read the upload, and their tables. */
  deleteFile(fileId: string, { withTables = false } = {}): Promise<Api.Message> {
    if (withTables) return deleteFileWithTables(this.#transport, fileId);
    return this.request('DELETE /api/files/{fileId}', { path: [fileId] });
  }

  async #exportResult<R extends Route>(route: R, call: Call<R>, { format, signal }: ExportOptions): Promise<Bytes> {
    const bytes = await this.#transport.requestStream(route, MEDIA_TYPES[format], { ...call, repeat: 'safe', signal });
    return format === 'csv' ? escapeFormulas(bytes) : bytes;
  }
}
