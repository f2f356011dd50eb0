import type {
  AttemptContext,
  Connector,
  TableDeclaration,
  HttpService,
  PublicConfig,
  SourceConfig,
  SourceLimits,
  TableKind,
  TableSchema,
} from '#connector';
import { FabricError } from '#errors';
import { sendRequest } from '#http/client';
import { validateDto } from '#http/server';
import { DocumentWriter } from '../documents/document-writer.ts';
import { parseHttpUrl } from './http-url.ts';
import { parseTableOptions, RestOptions, validatePaging } from './options.ts';
import { RestCollection } from './rest-collection.ts';
import { RestReader } from './rest-reader.ts';
import { inferColumns } from './sampled-columns.ts';
import { validateConditions } from './conditions.ts';
import { buildPublicConfig, createHttpService } from './service.ts';

const TEST_TIMEOUT_MS = 10_000;

export class RestConnector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly service: HttpService;
  readonly reader: RestReader;
  readonly writer: DocumentWriter;

  constructor(config: SourceConfig, { maxUndoRows, throttle }: SourceLimits) {
    const options = validateDto(RestOptions, config.options, '/options');
    const url = parseHttpUrl(config.connectionStringTemplate, '/connectionStringTemplate');
    if (url.search) {
      throw new FabricError('INVALID_FIELD', 'A REST source takes a base URL with no query.', {
        pointer: '/connectionStringTemplate',
      });
    }
    validateConditions(options);
    this.service = createHttpService(url, config, options, throttle);
    this.location = this.service.origin + this.service.basePath;
    this.reader = new RestReader(config.name, this.service, validatePaging(options));
    const { service, reader } = this;
    const openCollection = (table: TableSchema, deadline: number, trace: AttemptContext['trace']): RestCollection =>
      new RestCollection({ service, reader, trace, options: { ...options, ...table.options } }, table, deadline);
    this.writer = new DocumentWriter(
      { open: openCollection, location: service.origin, isIdempotent: service.idempotent },
      maxUndoRows,
    );
    this.publicConfig = buildPublicConfig(config.connectionStringTemplate, options);
  }

  /** Succeeds for any response other than 401, 403 or 5xx. */
  async testConnection(): Promise<void> {
    const { origin, basePath, headers, tokens, throttle } = this.service;
    const result = await sendRequest({
      origin,
      path: basePath || '/',
      method: 'GET',
      headers,
      tokens,
      throttle,
      timeoutMs: TEST_TIMEOUT_MS,
      maxResponseBytes: 0,
    });
    if (result.kind !== 'response') {
      throw new FabricError('SOURCE_UNAVAILABLE', `${this.location} did not respond: ${result.reason}.`);
    }
    if (result.status === 401 || result.status === 403 || result.status >= 500) {
      throw new FabricError('SOURCE_UNAVAILABLE', `GET ${this.location} returned status ${result.status}.`);
    }
  }

  /** A REST service does not list its resources. */
  discoverTables(): Promise<TableSchema[]> {
    return Promise.resolve([]);
  }

  async describeTable(
    sourceName: string,
    kind: TableKind,
    declaration?: TableDeclaration,
  ): Promise<TableSchema | undefined> {
    parseTableOptions(declaration?.options);
    if (kind !== 'Table') return undefined;
    const columns = declaration?.columns?.length
      ? []
      : inferColumns(await this.reader.sampleRows(sourceName, declaration?.options));
    return { sourceName, name: sourceName, columns, key: [], isWritable: true, options: declaration?.options };
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
