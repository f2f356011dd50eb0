import {
  type Connector,
  type TableDeclaration,
  findByName,
  MASK,
  type PublicConfig,
  type SourceConfig,
  type SourceLimits,
  type TableKind,
  type TableSchema,
} from '#connector';
import { FabricError } from '#errors';
import { validateDto } from '#http/server';
import { parseHttpUrl } from '../rest/http-url.ts';
import { buildPublicConfig, createHttpService, resolveLogin } from '../rest/service.ts';
import { encodeDefinition } from './definition-format.ts';
import type { Definition, Operation } from './operation.ts';
import { SoapOptions, SoapTableOptions } from './options.ts';
import { resolveRowSchema } from './rows.ts';
import { SoapClient } from './soap-client.ts';
import { SoapReader } from './soap-reader.ts';
import { SoapWriter } from './soap-writer.ts';
import { Wsdl } from './wsdl.ts';

const QUERY_VALUE = /(?<=\?.*=)[^&#]+/g;
const DEFAULT_RESPONSE_BYTES = 2 * 1024 * 1024;

/**
 * The connector of a SOAP service. The WSDL is read when an operation is registered, and the capability stores the part
 * that calls need.
 */
export class SoapConnector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly reader: SoapReader;
  readonly writer: SoapWriter;

  private readonly client: SoapClient;
  private readonly wsdlUrl: URL;

  constructor(config: SourceConfig, { maxResponseBytes = DEFAULT_RESPONSE_BYTES, throttle }: SourceLimits) {
    const options = validateDto(SoapOptions, config.options, '/options');
    const url = parseHttpUrl(config.connectionStringTemplate, '/connectionStringTemplate');
    const endpoint = options.endpoint === undefined ? undefined : parseEndpoint(options.endpoint);
    const login = resolveLogin(url, config);
    const service = createHttpService(
      endpoint ?? new URL(url.origin + url.pathname),
      options.wsSecurity ? {} : login,
      options,
      throttle,
    );
    this.client = new SoapClient({
      sourceName: config.name,
      service,
      path: endpoint && endpoint.pathname + endpoint.search,
      login: options.wsSecurity ? login : undefined,
      rejectionNames: options.refusals ?? [],
    });
    const isWsdl = url.search !== '' || /(wsdl|\.xml)$/i.test(url.pathname);
    this.wsdlUrl = new URL(url.origin + url.pathname + (isWsdl ? url.search : '?wsdl'));
    this.location = service.origin + service.basePath;
    // The query string is masked, because gateways take API keys in it.
    const publicOptions = endpoint?.search ? { ...options, endpoint: MASK } : options;
    this.publicConfig = buildPublicConfig(config.connectionStringTemplate.replace(QUERY_VALUE, MASK), publicOptions);
    this.reader = new SoapReader(config.name, this.client);
    this.writer = new SoapWriter(this.client, service.idempotent ? 'idempotent' : 'at_most_once', maxResponseBytes);
  }

  async testConnection(): Promise<void> {
    await this.loadWsdl();
  }

  /** A WSDL does not mark read-only operations, so every operation is discovered as a write. */
  async discoverTables(names?: readonly string[]): Promise<TableSchema[]> {
    const wsdl = await this.loadWsdl();
    const operations = wsdl.listOperations();
    return (names?.flatMap((name) => findByName(operations, name) ?? []) ?? operations).map((operation) =>
      toTableSchema(wsdl.resolveOperation(operation), 'SpWrite', {}),
    );
  }

  async describeTable(
    sourceName: string,
    kind: TableKind,
    declaration: TableDeclaration = {},
  ): Promise<TableSchema | undefined> {
    const wsdl = await this.loadWsdl();
    const operation = findByName(wsdl.listOperations(), sourceName);
    return operation && toTableSchema(wsdl.resolveOperation(operation), kind, declaration);
  }

  async close(): Promise<void> {}

  private loadWsdl(): Promise<Wsdl> {
    return Wsdl.load(this.wsdlUrl, (url) => this.client.fetchDocument(url));
  }
}

function parseEndpoint(text: string): URL {
  const pointer = '/options/endpoint';
  const url = parseHttpUrl(text, pointer);
  if (!url.username && !url.password) return url;
  throw new FabricError('INVALID_FIELD', 'Specify credentials as "username" and "password", not in "endpoint".', {
    pointer,
  });
}

function toTableSchema(operation: Operation, kind: TableKind, declaration: TableDeclaration): TableSchema {
  const { name, input, headers } = operation;
  const options = validateDto(SoapTableOptions, { ...declaration.options }, '/options');
  const { rowsPath, columns } = resolveRowSchema(operation, options.rowsPath, declaration.columns);
  const definition: Definition = { ...operation, rowsPath, isRead: kind !== 'SpWrite' };
  const inputs = new Map([...headers, ...input.fields].map((field) => [field.name, !field.isOptional]));
  const parameters = [...inputs].map(([name, isRequired]) => ({ name, isRequired }));
  return {
    sourceName: name,
    name,
    columns,
    key: [],
    isWritable: false,
    parameters,
    definition: encodeDefinition(definition),
  };
}
