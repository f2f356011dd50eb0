import type { RequestThrottle } from '#http/client';
import type { JsonObject } from '#json';
import type { Broker } from './broker.ts';
import type { BaseTable, DocumentScan } from './database-contents.ts';
import type { Reader } from './reader.ts';
import type { TableDeclaration, TableKind } from './table.ts';
import type { TableSchema } from './table-schema-format.ts';
import type { Writer } from './writer.ts';

export const SOURCE_TYPES = ['Rdbms', 'NoSql', 'Rest', 'Soap', 'Cloud', 'VectorDb', 'File', 'Queue'] as const;
export type SourceType = (typeof SOURCE_TYPES)[number];

/** The connection settings of a source, including its secrets. */
export interface SourceConfig {
  readonly name: string;
  readonly connectionStringTemplate: string;
  readonly username?: string;
  readonly password?: string;
  readonly options: JsonObject;
}

export interface SourceLimits {
  /** The maximum number of steps that run concurrently on this node. */
  readonly concurrency: number;
  /** The maximum number of rows that one step may change with automatic undo. */
  readonly maxUndoRows: number;
  /** The maximum size of an HTTP response that a step stores. */
  readonly maxResponseBytes?: number;
  /** A driver of an HTTP service passes it to `sendRequest`, for each request to that service. */
  readonly throttle?: RequestThrottle;
}

/** Opens connectors for one kind of source. The server passes its drivers to the catalog. */
export interface Driver {
  readonly type: SourceType;
  readonly subType?: string;
  readonly defaultConcurrency: number;
  /** Whether this driver handles the connection string. Used for a source that is registered without a `subType`. */
  acceptsConnectionString(connectionStringTemplate: string): boolean;
  /**
   * Loads the driver's code and validates `config`, without connecting. Throws a `FabricError` that points at the
   * invalid field.
   */
  open(config: SourceConfig, limits: SourceLimits): Promise<Connector>;
}

/** The part of a `SourceConfig` that the API may return. Every secret is replaced by `MASK`. */
export interface PublicConfig {
  readonly connectionStringTemplate: string;
  readonly options: JsonObject;
}

export const MASK = '********';

/** An open source. When the source is unreachable, methods throw `SOURCE_UNAVAILABLE` with no secret in the message. */
export interface Connector {
  readonly publicConfig: PublicConfig;
  /** Identifies the data that the source points at. Unaffected by changes to credentials or tuning options. */
  readonly location: string;
  /**
   * The reason why this node could not open the source. If set, no driver supplied the other members, and `location` is
   * invalid.
   */
  readonly unavailableReason?: string;
  /** Checks that the source is reachable with the configured credentials. */
  testConnection(): Promise<void>;
  /**
   * Lists the tables and views that can be registered. If that is expensive, a driver may omit those not in `names`.
   */
  discoverTables(names?: readonly string[]): Promise<TableSchema[]>;
  /**
   * Returns the schema of a table or procedure, or undefined if it does not exist. A schemaless source returns no
   * columns.
   */
  describeTable(sourceName: string, kind: TableKind, declaration?: TableDeclaration): Promise<TableSchema | undefined>;
  /** Lists the tables of a SQL database, except the receipts. A saga test needs this or `readAllDocuments`. */
  listBaseTables?(): Promise<BaseTable[]>;
  /** Reads all documents of a schemaless database, except the receipts. */
  readAllDocuments?(scan: DocumentScan): Promise<void>;
  /** Absent on read-only sources. */
  readonly writer?: Writer;
  /** Absent on sources that cannot be queried. */
  readonly reader?: Reader;
  /** Present on sources that `restcall` steps can call. */
  readonly service?: HttpService;
  /** Present on sources of type `Queue`. */
  readonly broker?: Broker;
  /** Waits for the operations in progress, and then closes the connections. */
  close(): Promise<void>;
}

/** The fields of the output of an HTTP call. */
export const HTTP_OUTPUT_FIELDS: readonly string[] = ['status', 'headers', 'body'];
export const RESPONSE_CONDITION_FIELDS = ['successWhen', 'compensationSuccessWhen', 'retryWhen'] as const;

/** The expressions that classify the response to an HTTP call. */
export type ResponseConditions = { readonly [Field in (typeof RESPONSE_CONDITION_FIELDS)[number]]?: string };

/** Returns the conditions that `fields` has, or undefined if it has none. */
export function pickResponseConditions({
  successWhen,
  compensationSuccessWhen,
  retryWhen,
}: ResponseConditions): ResponseConditions | undefined {
  return (successWhen ?? compensationSuccessWhen ?? retryWhen) === undefined
    ? undefined
    : { successWhen, compensationSuccessWhen, retryWhen };
}

export interface HttpService {
  readonly origin: string;
  /** Empty, or a path without a trailing slash. */
  readonly basePath: string;
  /** Headers that are sent only to `origin`. The names are lowercase. */
  readonly headers: Readonly<Record<string, string>>;
  /** The OAuth 2 token provider, if any. Each request to `origin` passes it to `sendRequest`. */
  readonly tokens?: { get(rejectedToken?: string): string | Promise<string> };
  /** Each request to `origin` passes it to `sendRequest`. */
  readonly throttle?: RequestThrottle;
  /**
   * Strings to mask if the service echoes them. Each new token is appended, so read this after the response arrives.
   */
  readonly secrets: readonly string[];
  readonly idempotent: boolean;
  readonly rejectsLateRequests: boolean;
  /** The defaults for the steps that call `origin`. */
  readonly conditions?: ResponseConditions;
}
