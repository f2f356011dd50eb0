// Generated from the OpenAPI document by `npm run client:types`.
import type { Filter, Input, Inputs, Json, JsonObject, Reference, SetClauses } from './values.ts';

export interface Routes {
  'DELETE /api/capabilities/{tableName}': { answer: Message };
  'DELETE /api/datasources/{name}': {
    query: {
      /** Also deletes the source's capabilities, in the same transaction. */
      cascade?: 'true' | 'false';
    };
    answer: Message;
  };
  'DELETE /api/files/{fileId}': { answer: Message };
  'DELETE /api/keys/{id}': { answer: Message };
  'DELETE /api/saga-definitions/{name}': { answer: Message };
  'DELETE /api/sagas/{sagaId}': { answer: Erasure };
  'DELETE /api/storages/{id}': { answer: Message };
  'DELETE /api/virtual-tables/{name}': { answer: Message };
  'GET /api/audit': {
    query: {
      action?:
        | 'source_created'
        | 'source_updated'
        | 'source_deleted'
        | 'capability_created'
        | 'capability_updated'
        | 'capability_deleted'
        | 'virtual_table_created'
        | 'virtual_table_updated'
        | 'virtual_table_deleted'
        | 'definition_created'
        | 'definition_updated'
        | 'definition_deleted'
        | 'key_created'
        | 'key_updated'
        | 'key_revoked'
        | 'storage_created'
        | 'storage_updated'
        | 'storage_deleted'
        | 'file_uploaded'
        | 'file_deleted'
        | 'saga_cancelled'
        | 'saga_repaired'
        | 'saga_erased'
        | 'bulk_operation_created'
        | 'bulk_operation_stopped';
      /** The page size. 50 when omitted. */
      limit?: number;
      /** The name of the key that made the change. */
      by?: string;
      /** The name or id of what was changed. Case-sensitive. */
      target?: string;
      /** At or after this time. */
      from?: string;
      /** At or before this time. A date includes its whole day. */
      to?: string;
      /** The `nextCursor` of the previous page. */
      cursor?: string;
    };
    answer: AuditPage;
  };
  'GET /api/bulk-operations/{id}': { answer: BulkOperation };
  'GET /api/capabilities': { answer: CapabilityList };
  'GET /api/capabilities/{tableName}': { answer: Capability };
  'GET /api/datasources': { answer: SourceList };
  'GET /api/datasources/{name}': { answer: Source };
  'GET /api/export': { answer: ResourceList };
  'GET /api/files': { answer: StoredFileList };
  'GET /api/files/{fileId}': { answer: StoredFile };
  'GET /api/gaps': {
    query: {
      /** The page size. 50 when omitted. */
      limit?: number;
      /** Only gaps with this reason. A page can then be short, or empty, and still have a `nextCursor`. */
      reason?:
        | 'no_compensation'
        | 'conflict'
        | 'not_restored'
        | 'compensation_failed'
        | 'outcome_unknown'
        | 'step_failed'
        | 'blocked';
      /** The `nextCursor` of the previous page. */
      cursor?: string;
    };
    answer: GapPage;
  };
  'GET /api/keys': { answer: KeyList };
  'GET /api/lineage/{name}': { answer: Lineage };
  'GET /api/locks': {
    query: {
      /** The page size. 50 when omitted. */
      limit?: number;
      /** The `nextCursor` of the previous page. */
      cursor?: string;
    };
    answer: LockPage;
  };
  'GET /api/me': { answer: Caller };
  'GET /api/query-log': {
    query: {
      status?: 'succeeded' | 'failed' | 'cancelled';
      /** 50 when omitted. */
      limit?: number;
      /** Only queries whose first 1,000 characters contain this text, in any letter case. */
      search?: string;
      /** The `nextCursor` of the previous page. */
      cursor?: string;
    };
    answer: QueryLogPage;
  };
  'GET /api/query-log/{requestId}': { answer: QueryDetail };
  'GET /api/saga-counts': {
    query: {
      /** `24h` when omitted. */
      period?: '1h' | '24h' | '7d' | '30d';
    };
    answer: SagaCounts;
  };
  'GET /api/saga-definitions': { answer: DefinitionList };
  'GET /api/saga-definitions/{name}': {
    query: {
      /** The latest version when omitted. */
      version?: number;
    };
    answer: Definition;
  };
  'GET /api/sagas': {
    query: {
      /** The page size. 50 when omitted. */
      limit?: number;
      /** Sagas with any of these statuses. Repeat the parameter, or separate the statuses with commas. */
      status?:
        | 'running'
        | 'compensating'
        | 'succeeded'
        | 'compensated'
        | 'compensated_with_gaps'
        | 'needs_attention'
        | ('running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention')[];
      /** Sagas with this label, as `key:value`. If it is repeated, a saga must have all the labels. */
      label?: string | string[];
      name?: string;
      /** Only sagas whose id or name starts with this text. Case-sensitive. */
      search?: string;
      /** Sagas with a step on this table or procedure. */
      table?: string;
      /** Submitted at or after this time. */
      from?: string;
      /** Submitted at or before this time. A date includes its whole day. */
      to?: string;
      /** The `nextCursor` of the previous page. */
      cursor?: string;
    };
    answer: SagaPage;
  };
  'GET /api/sagas/{sagaId}': { answer: SagaResult };
  'GET /api/sagas/{sagaId}/events': { answer: SagaHistory };
  'GET /api/sagas/{sagaId}/steps/{stepId}/input': { answer: StepInput };
  'GET /api/sagas/{sagaId}/submission': { answer: SubmittedSaga };
  'GET /api/storages': { answer: StorageList };
  'GET /api/storages/{id}': { answer: Storage };
  'GET /api/virtual-tables': { answer: VirtualTableList };
  'GET /api/virtual-tables/{name}': { answer: VirtualTable };
  'POST /api/ai/saga': { body: Prompt; answer: SagaDraft };
  'POST /api/ai/sql': { body: Prompt; answer: SqlDraft };
  'POST /api/apply': { body: ApplyRequest; answer: ApplyResult };
  'POST /api/bulk-operations': { body: NewBulkOperation; answer: CreatedBulkOperation };
  'POST /api/bulk-operations/{id}/stop': { answer: BulkOperation };
  'POST /api/capabilities': { body: NewCapability; answer: Capability };
  'POST /api/capabilities/{tableName}/execute': { body: Parameters; answer: QueryResult };
  'POST /api/datasources': { body: NewSource; answer: Source };
  'POST /api/datasources/{name}/discover': { body: DiscoveryRequest; answer: Discovery };
  'POST /api/datasources/{name}/test': { answer: SourceTest };
  'POST /api/files': { body: NewFile; answer: StoredFile };
  'POST /api/keys': { body: NewKey; answer: CreatedKey };
  'POST /api/query': { body: QueryRequest; answer: QueryResult };
  'POST /api/query/explain': { body: QueryRequest; answer: Explanation };
  'POST /api/saga-tests': { body: SagaTest; answer: SagaTestResult };
  'POST /api/sagas': { body: SagaRequest | DefinitionRun; answer: SagaResult };
  'POST /api/sagas/plan': { body: SagaRequest | DefinitionRun; answer: Plan };
  'POST /api/sagas/{sagaId}/cancel': { answer: SagaResult };
  'POST /api/sagas/{sagaId}/gaps/{stepId}': { body: Repair; answer: SagaResult };
  'POST /api/sagas/{sagaId}/rerun': { body: Rerun; answer: SagaResult };
  'POST /api/sagas/{sagaId}/signals/{name}': { body: unknown; answer: SagaResult };
  'POST /api/storages': { body: NewStorage; answer: Storage };
  'POST /api/virtual-tables': { body: NewVirtualTable; answer: VirtualTable };
  'PUT /api/capabilities/{tableName}': { body: CapabilityChange; answer: Capability };
  'PUT /api/datasources/{name}': { body: SourceChange; answer: Source };
  'PUT /api/keys/{id}': { body: KeyChange; answer: Key };
  'PUT /api/saga-definitions/{name}': {
    body: DefinitionBody;
    query: {
      /** The version whose secrets replace the masked values in the body. The latest version when omitted. */
      fromVersion?: number;
    };
    answer: Definition;
  };
  'PUT /api/storages/{id}': { body: StorageChange; answer: Storage };
  'PUT /api/virtual-tables/{name}': { body: VirtualTableChange; answer: VirtualTable };
}

export interface Acceptance {
  by: string;
  note?: string;
}

export interface ApplyRequest {
  /** In any order. Each replaces the stored resource of its kind and name, so an omitted field gets its default. */
  resources: (SourceResource | CapabilityResource | VirtualTableResource | DefinitionResource)[];
  /** Makes every check and reports the changes, but stores nothing. */
  dryRun?: boolean;
  /** Also deletes the resources of `set` that are not in `resources`. */
  prune?: boolean;
  /** The name of the set that the resources join. `default` when omitted. */
  set?: string;
}

export interface ApplyResult {
  changes: ResourceChange[];
  /** Counts the resources, including discovered tables, that already were as requested. */
  unchangedCount: number;
}

export interface Area {
  id: string;
  /** A directory relative to the storage's location. `.` is the whole storage. */
  path: string;
}

export interface AuditEntry {
  action:
    | 'source_created'
    | 'source_updated'
    | 'source_deleted'
    | 'capability_created'
    | 'capability_updated'
    | 'capability_deleted'
    | 'virtual_table_created'
    | 'virtual_table_updated'
    | 'virtual_table_deleted'
    | 'definition_created'
    | 'definition_updated'
    | 'definition_deleted'
    | 'key_created'
    | 'key_updated'
    | 'key_revoked'
    | 'storage_created'
    | 'storage_updated'
    | 'storage_deleted'
    | 'file_uploaded'
    | 'file_deleted'
    | 'saga_cancelled'
    | 'saga_repaired'
    | 'saga_erased'
    | 'bulk_operation_created'
    | 'bulk_operation_stopped';
  /** Further names and numbers, such as the `stepId` of a repair or the `version` of a definition. */
  details?: JsonObject;
  at: string;
  /** The name of the key that made the change. */
  by: string;
  /** The name or id of what was changed. */
  target: string;
  /** For an update, the names of the fields that changed. Their values are not recorded. */
  changedFields: string[];
}

export interface AuditPage {
  entries: AuditEntry[];
  nextCursor: string | null;
}

export interface BulkFailure {
  sagaId: string;
  /** Absent if the saga had been deleted. */
  team?: string;
  /** Present if the match is a gap. */
  stepId?: string;
  /** The error code that a single request would have got. */
  code: string;
  message: string;
}

export interface BulkFilter {
  /** Sagas with any of these statuses. Repeat the parameter, or separate the statuses with commas. */
  status?:
    | 'running'
    | 'compensating'
    | 'succeeded'
    | 'compensated'
    | 'compensated_with_gaps'
    | 'needs_attention'
    | ('running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention')[];
  /** Sagas with this label, as `key:value`. If it is repeated, a saga must have all the labels. */
  label?: string | string[];
  name?: string;
  /** Only sagas whose id or name starts with this text. Case-sensitive. */
  search?: string;
  /** Sagas with a step on this table or procedure. */
  table?: string;
  /** Submitted at or after this time. */
  from?: string;
  /** Submitted at or before this time. A date includes its whole day. */
  to?: string;
  /** Only open gaps with this reason or, for `cancel`, the sagas that have one. */
  reason?: 'no_compensation' | 'conflict' | 'not_restored' | 'compensation_failed' | 'outcome_unknown' | 'step_failed';
  /** Only open gaps of steps on this source or, for `cancel`, the sagas that have one. */
  dataSource?: string;
}

export interface BulkOperation {
  action: 'cancel' | 'rerun' | 'retry' | 'accept';
  /** `completed` once it has acted on every match, or `stopped` if a stop skipped some. The sagas may still be running. */
  status: 'running' | 'completed' | 'stopped';
  id: string;
  filter: BulkFilter;
  note?: string;
  createdAt: string;
  /** The name of the key that created it. */
  createdBy: string;
  endedAt?: string;
  matchedCount: number;
  succeededCount: number;
  failedCount: number;
  /** The first 1,000 failures. */
  failures: BulkFailure[];
}

export interface Caller {
  scopes: ('query' | 'saga' | 'rawsql' | 'files' | 'define' | 'operate' | 'admin')[];
  name: string;
  areas: string[];
  /** Null if it sees all teams. */
  team: string | null;
  /** Null if all sources exist for it. */
  sources: string[] | null;
  /** Null if it may use all definitions. */
  definitions: string[] | null;
  inlineSteps: boolean;
}

export interface CapabilityChange {
  /** `StoredProcedure` means `SpWrite`. */
  kind?: 'Table' | 'StoredProcedure' | 'SpRead' | 'SpWrite';
  predicateCapabilities?: 'None' | 'Partial' | 'Full';
  options?: Inputs;
  dataSourceName?: string;
  tableName?: string;
  /** The name at the source, such as `schema.table`. It defaults to `tableName`. */
  sourceName?: string;
  description?: string;
  /** Read from the source when omitted. */
  columns?: Column[];
  /** The column that identifies a row. It defaults to the primary key. */
  identityColumn?: string;
  /** Like `identityColumn`, for a key of several columns. */
  keyColumns?: string[];
  supportsProjection?: boolean;
  supportsPaging?: boolean;
  /** Ignored, so that a response can be sent back. A procedure's parameters are read from the source. */
  parameters?: Parameter[];
  /** Ignored, so that a response can be sent back. The option `sheet` selects a sheet. */
  workbook?: Workbook;
  /** Ignored, so that a response can be sent back. */
  etag?: string;
}

export interface Capability {
  kind: 'Table' | 'SpRead' | 'SpWrite';
  predicateCapabilities: 'None' | 'Partial' | 'Full';
  dataSourceName: string;
  tableName: string;
  sourceName: string;
  description: string | null;
  columns: Column[];
  /** Null unless the key is one column. */
  identityColumn: string | null;
  keyColumns: string[];
  parameters?: Parameter[];
  /** Present for a table that reads a workbook. */
  workbook?: Workbook;
  supportsProjection: boolean;
  supportsPaging: boolean;
  options: JsonObject;
  /** The `ETag`, for `If-Match`. */
  etag: string;
}

export interface CapabilityList {
  capabilities: Capability[];
}

export interface CapabilityResource {
  predicateCapabilities?: 'None' | 'Partial' | 'Full';
  options?: Inputs;
  /** The name at the source, such as `schema.table`. It defaults to `tableName`. */
  sourceName?: string;
  description?: string;
  /** Read from the source when omitted. */
  columns?: Column[];
  /** The column that identifies a row. It defaults to the primary key. */
  identityColumn?: string;
  /** Like `identityColumn`, for a key of several columns. */
  keyColumns?: string[];
  supportsProjection?: boolean;
  supportsPaging?: boolean;
  /** Ignored, so that a response can be sent back. A procedure's parameters are read from the source. */
  parameters?: Parameter[];
  /** Ignored, so that a response can be sent back. The option `sheet` selects a sheet. */
  workbook?: Workbook;
  /** Ignored, so that a response can be sent back. */
  etag?: string;
  dataSourceName: string;
  /** The name that sagas and queries use. */
  tableName: string;
  kind: 'Capability';
  /** The `kind` of `POST /api/capabilities`. `Table` when omitted. */
  capabilityKind?: 'Table' | 'StoredProcedure' | 'SpRead' | 'SpWrite';
}

export interface Column {
  type:
    | 'string'
    | 'int'
    | 'long'
    | 'float'
    | 'double'
    | 'decimal'
    | 'bool'
    | 'DateTime'
    | 'Guid'
    | 'Date'
    | 'Time'
    | 'Json'
    | 'Binary';
  /**
   * The total digits of a `decimal`; `scale` is the digits after the point. If the source declares neither, queries use
   * 38 and 10.
   */
  precision?: number;
  scale?: number;
  name: string;
  isNullable?: boolean;
}

export interface ColumnLineage {
  name: string;
  /** The stored columns that this column is computed from. */
  origins: Origin[];
}

export interface ComputeStep {
  operation: 'compute';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Any JSON with references and expressions. The step's output has it, resolved, as `value`. */
  value: Input;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface CountBucket {
  from: string;
  /** The sagas that were submitted in this bucket, by their current status. */
  counts: StatusCounts;
}

export interface CreatedBulkOperation {
  /** Absent after a dry run. */
  id?: string;
  matchedCount: number;
}

export interface CreatedKey {
  scopes: ('query' | 'saga' | 'rawsql' | 'files' | 'define' | 'operate' | 'admin')[];
  /** The secret key. Only this response contains it. */
  key: string;
  id: string;
  createdAt: string;
  expiresAt: string | null;
  /** The first 12 characters of the key. Null for a key from an earlier release, until it is used. */
  prefix: string | null;
  /** Accurate to a minute. */
  lastUsedAt: string | null;
  /** The `ETag`, for `If-Match`. */
  etag: string;
  name: string;
  areas: string[];
  /** Null if it sees all teams. */
  team: string | null;
  /** Null if all sources exist for it. */
  sources: string[] | null;
  /** Null if it may use all definitions. */
  definitions: string[] | null;
  inlineSteps: boolean;
}

export interface DefinitionBody {
  /** The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone. */
  timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  locks?: Input[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  lockTimeoutMs?: number;
  /** A JSON Schema. The parameters of each run are validated against it, and get its defaults. */
  parameterSchema?: Inputs;
  /** In a response, header values are masked. Sending a masked value back keeps the stored value. */
  steps: (
    | InsertStep
    | UpdateStep
    | UpsertStep
    | DeleteStep
    | SqlStep
    | ProcedureStep
    | HttpStep
    | JobStep
    | PublishStep
    | QueryStep
    | WaitStep
    | ComputeStep
    | FailStep
    | SubsagaStep
  )[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  output?: Input;
  description?: string;
  schedule?: Schedule;
  /** Starts a saga for each message of a queue, with the message's JSON body as its parameters. */
  trigger?: Trigger;
  /** The team of its scheduled and triggered runs. Only a shared definition can set it. `default` when omitted. */
  team?: string;
  /** Receives the signed result whenever the saga ends or needs attention. */
  webhookUrl?: string;
  webhookRetry?: Retry;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  retentionDays?: number;
}

export interface Definition {
  /** The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone. */
  timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  locks?: Json[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  lockTimeoutMs?: number;
  /** A JSON Schema. The parameters of each run are validated against it, and get its defaults. */
  parameterSchema?: JsonObject;
  /** In a response, header values are masked. Sending a masked value back keeps the stored value. */
  steps: (
    | InsertStep
    | UpdateStep
    | UpsertStep
    | DeleteStep
    | SqlStep
    | ProcedureStep
    | HttpStep
    | JobStep
    | PublishStep
    | QueryStep
    | WaitStep
    | ComputeStep
    | FailStep
    | SubsagaStep
  )[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  output?: Json;
  name: string;
  version: number;
  /** The `ETag` of this version, for `If-Match`. */
  etag: string;
  /** The team that alone sees it. Absent if it is shared. */
  ownerTeam?: string;
  createdAt: string;
  /** The name of the key that wrote this version. */
  createdBy: string;
  /** When the schedule next runs. */
  nextRunAt?: string;
  /** Why the last scheduled run started no saga, why the trigger cannot consume, or why it last rejected a message. */
  lastError?: string;
  description?: string;
  schedule?: Schedule;
  /** Starts a saga for each message of a queue, with the message's JSON body as its parameters. */
  trigger?: Trigger;
  /** The team of its scheduled and triggered runs. Only a shared definition can set it. `default` when omitted. */
  team?: string;
  /** Receives the signed result whenever the saga ends or needs attention. */
  webhookUrl?: string;
  webhookRetry?: Retry;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  retentionDays?: number;
}

export interface DefinitionList {
  definitions: Definition[];
}

export interface DefinitionResource {
  /** The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone. */
  timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  locks?: Input[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  lockTimeoutMs?: number;
  /** A JSON Schema. The parameters of each run are validated against it, and get its defaults. */
  parameterSchema?: Inputs;
  /** In a response, header values are masked. Sending a masked value back keeps the stored value. */
  steps: (
    | InsertStep
    | UpdateStep
    | UpsertStep
    | DeleteStep
    | SqlStep
    | ProcedureStep
    | HttpStep
    | JobStep
    | PublishStep
    | QueryStep
    | WaitStep
    | ComputeStep
    | FailStep
    | SubsagaStep
  )[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  output?: Input;
  kind: 'Definition';
  name: string;
  description?: string;
  schedule?: Schedule;
  /** Starts a saga for each message of a queue, with the message's JSON body as its parameters. */
  trigger?: Trigger;
  /** The team of its scheduled and triggered runs. Only a shared definition can set it. `default` when omitted. */
  team?: string;
  /** Receives the signed result whenever the saga ends or needs attention. */
  webhookUrl?: string;
  webhookRetry?: Retry;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  retentionDays?: number;
}

export interface DefinitionRun {
  /** The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone. */
  timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  locks?: Input[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  lockTimeoutMs?: number;
  /** Up to 20 pairs of text, by which the list of sagas can be filtered. */
  labels?: { [k: string]: string };
  parameters?: Inputs;
  /** The definition's version. The latest version when omitted. */
  version?: number;
  /** The name of a saga definition, instead of `steps`. */
  definition: string;
  /** Submitting the same id and body again returns the existing saga. A UUID when omitted. */
  sagaId?: string;
  /** A name by which the list of sagas can be filtered. */
  name?: string;
  /** No step starts before this time. */
  startAt?: string;
  /** Receives the signed result whenever the saga ends or needs attention. */
  webhookUrl?: string;
  webhookRetry?: Retry;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  retentionDays?: number;
}

export interface DeleteStep {
  operation: 'delete';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  compensationExpectRows?: number | { min?: number; max?: number };
  /** Maps columns to a value or to `$eq $ne $gt $gte $lt $lte $in`. */
  filter: Filter;
  /** The number of rows that must match. At least one when omitted. */
  expectRows?: number | { min?: number; max?: number };
  table: string;
  compensationSql?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface Discovery {
  tables: Capability[];
}

export interface DiscoveryRequest {
  /** Registers the tables that are found, with their keys and full pushdown. Implies `refresh`. */
  register?: boolean;
  /** Updates the columns of registered tables. Without `register`, only those tables are returned. */
  refresh?: boolean;
  /** A prefix for each table's name. */
  prefix?: string;
  /** Restricts discovery to these tables. */
  tables?: string[];
}

export interface Erasure {
  sagaId: string;
  /** The sources that still hold receipts of the saga, because they were unreachable. Workers retry until it is empty. */
  pendingSources: string[];
}

export interface Explanation {
  originalSql: string;
  columns: ResultColumn[];
  sourceSummaries: PlannedSource[];
  /** What DuckDB would run over the fetched rows. */
  engineSql: string;
}

export interface FailStep {
  operation: 'fail';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** The error with which the step fails. */
  message: Reference | string;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface FieldDifference {
  /** Absent for a field that is added. Secrets are masked, so it can equal `after`. */
  before?: Json;
  /** Absent for a field that is removed. */
  after?: Json;
  /** A JSON Pointer into the resource. */
  pointer: string;
}

export interface StoredFile {
  format: 'Csv' | 'Tsv' | 'Json' | 'Parquet' | 'Excel' | 'Avro' | 'Delta' | 'Iceberg';
  fileId: string;
  originalName: string;
  /** The `connectionStringTemplate` of a `File` source that reads this file. */
  relativePath: string;
  sizeBytes: number;
  uploadedAt: string;
}

export interface StoredFileList {
  files: StoredFile[];
}

export interface Gap {
  reason:
    | 'no_compensation'
    | 'conflict'
    | 'not_restored'
    | 'compensation_failed'
    | 'outcome_unknown'
    | 'step_failed'
    | 'blocked';
  actions: ('retry' | 'force' | 'accept' | 'applied' | 'not_applied')[];
  details: JsonObject;
  stepId: string;
  operation: string;
  target: string;
  message: string;
  /** Present once an operator has accepted the gap. */
  accepted?: Acceptance;
}

export interface GapPage {
  gaps: OpenGap[];
  nextCursor: string | null;
}

export interface SagaHistory {
  events: SagaEvent[];
}

export interface HttpStep {
  operation: 'restcall';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  /** POST when omitted. */
  actionMethod?: 'GET' | 'HEAD' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  actionHeaders?: Inputs;
  actionBody?: Input;
  /** Another name for `actionBody`. */
  payload?: Input;
  compensationMethod?: 'GET' | 'HEAD' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  compensationHeaders?: Inputs;
  compensationBody?: Input;
  /** Selects this table's source, instead of `dataSource`. */
  table?: string;
  /** Absolute, or relative to `dataSource`. */
  actionUrl: string;
  compensationUrl?: string;
  /** Declares that the service applies a request once, however often it arrives with the same `Idempotency-Key`. */
  idempotent?: boolean;
  /** Declares that the service rejects a request that arrives after its compensation. */
  rejectsLateRequests?: boolean;
  /** An expression that reads `response`, and replaces the test for 2xx. False on a 2xx declares that the call had no effect. */
  successWhen?: string;
  /** The same for the compensation. */
  compensationSuccessWhen?: string;
  /** An expression that reads `response`. True declares that the call had no effect, and retries it. */
  retryWhen?: string;
  /** Repeats a GET until a condition is true. */
  poll?: Poll;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface InsertStep {
  operation: 'insert';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  compensationExpectRows?: number | { min?: number; max?: number };
  /** A row, or an array of rows. */
  payload: Input;
  table: string;
  compensationSql?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface JobStep {
  operation: 'job';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Any JSON with references and expressions. `{}` when omitted. */
  data?: Input;
  compensationData?: Input;
  /** The timeout of each attempt. For a job, it includes the time in the queue. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  queue: string;
  jobName: string;
  /** The job that undoes the step, on the same queue. */
  compensationJobName?: string;
  /** Declares that the processor applies a job once, however often it runs with the same `job.id`. */
  idempotent?: boolean;
  /** A source of type `Queue`. */
  dataSource: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface KeyChange {
  scopes?: ('query' | 'saga' | 'rawsql' | 'files' | 'define' | 'operate' | 'admin')[];
  /** Shown in a saga's history when this key cancels it or repairs a gap. */
  name?: string;
  /** The storage areas it may read, as "storageId/areaId". */
  areas?: string[];
  /** When omitted, a new team of its own or, with the scope `admin` or `operate`, all teams. */
  team?: string | null;
  /** The data sources that exist for it. All when omitted. */
  sources?: string[] | null;
  /** The definitions that it may read and run, as patterns such as `rental-*`. All when omitted. */
  definitions?: string[] | null;
  /** If false, it can run only definitions. True when omitted. */
  inlineSteps?: boolean;
  /** The key is rejected from this time on. Never when omitted. */
  expiresAt?: string | null;
}

export interface Key {
  scopes: ('query' | 'saga' | 'rawsql' | 'files' | 'define' | 'operate' | 'admin')[];
  id: string;
  createdAt: string;
  expiresAt: string | null;
  /** The first 12 characters of the key. Null for a key from an earlier release, until it is used. */
  prefix: string | null;
  /** Accurate to a minute. */
  lastUsedAt: string | null;
  /** The `ETag`, for `If-Match`. */
  etag: string;
  name: string;
  areas: string[];
  /** Null if it sees all teams. */
  team: string | null;
  /** Null if all sources exist for it. */
  sources: string[] | null;
  /** Null if it may use all definitions. */
  definitions: string[] | null;
  inlineSteps: boolean;
}

export interface KeyList {
  keys: Key[];
}

export interface Lineage {
  nodes: LineageNode[];
  edges: LineageEdge[];
  columns: ColumnLineage[];
}

export interface LineageEdge {
  from: string;
  to: string;
}

export interface LineageNode {
  kind: 'virtualTable' | 'table' | 'dataSource';
  id: string;
  name: string;
}

export interface Lock {
  name: string;
  team: string;
  /** The saga that holds the lock. Null while the first waiter still needs another of its locks. */
  sagaId: string | null;
  waiterCount: number;
}

export interface LockPage {
  locks: Lock[];
  nextCursor: string | null;
}

export interface Message {
  message: string;
}

export interface NewBulkOperation {
  /** `cancel` and `rerun` act on sagas, and `retry` and `accept` on gaps. */
  action: 'cancel' | 'rerun' | 'retry' | 'accept';
  /** Must have at least one field. */
  filter: BulkFilter;
  /** Stored with the operation, and in the history of each saga that it cancels or repairs. */
  note?: string;
  /** If true, only counts the matches. */
  dryRun?: boolean;
}

export interface NewCapability {
  /** `StoredProcedure` means `SpWrite`. */
  kind?: 'Table' | 'StoredProcedure' | 'SpRead' | 'SpWrite';
  predicateCapabilities?: 'None' | 'Partial' | 'Full';
  options?: Inputs;
  dataSourceName: string;
  /** The name that sagas and queries use. */
  tableName: string;
  /** The name at the source, such as `schema.table`. It defaults to `tableName`. */
  sourceName?: string;
  description?: string;
  /** Read from the source when omitted. */
  columns?: Column[];
  /** The column that identifies a row. It defaults to the primary key. */
  identityColumn?: string;
  /** Like `identityColumn`, for a key of several columns. */
  keyColumns?: string[];
  supportsProjection?: boolean;
  supportsPaging?: boolean;
  /** Ignored, so that a response can be sent back. A procedure's parameters are read from the source. */
  parameters?: Parameter[];
  /** Ignored, so that a response can be sent back. The option `sheet` selects a sheet. */
  workbook?: Workbook;
  /** Ignored, so that a response can be sent back. */
  etag?: string;
}

export interface NewFile {
  /** Taken from the extension when omitted. Delta and Iceberg tables are zips, and need it. */
  format?: 'Csv' | 'Tsv' | 'Json' | 'Parquet' | 'Excel' | 'Avro' | 'Delta' | 'Iceberg';
  contentBase64?: string;
  storageId?: string;
  areaId?: string;
  /** The file's path in the area. */
  relativePath?: string;
  /** Defaults to the name of the file that is sent or copied. */
  fileName?: string;
}

export interface NewKey {
  scopes: ('query' | 'saga' | 'rawsql' | 'files' | 'define' | 'operate' | 'admin')[];
  /** Shown in a saga's history when this key cancels it or repairs a gap. */
  name: string;
  /** The storage areas it may read, as "storageId/areaId". */
  areas?: string[];
  /** When omitted, a new team of its own or, with the scope `admin` or `operate`, all teams. */
  team?: string | null;
  /** The data sources that exist for it. All when omitted. */
  sources?: string[] | null;
  /** The definitions that it may read and run, as patterns such as `rental-*`. All when omitted. */
  definitions?: string[] | null;
  /** If false, it can run only definitions. True when omitted. */
  inlineSteps?: boolean;
  /** The key is rejected from this time on. Never when omitted. */
  expiresAt?: string | null;
}

export interface NewSource {
  options?: Inputs;
  /** `File` when omitted. */
  type?: 'Rdbms' | 'NoSql' | 'Rest' | 'Soap' | 'Cloud' | 'VectorDb' | 'File' | 'Queue';
  name: string;
  /** A URL, or the `Host=…;Database=…` form. It may hold `{username}` and `{password}`. */
  connectionStringTemplate: string;
  /** Taken from the connection string when omitted. */
  subType?: string;
  description?: string;
  username?: string;
  password?: string;
}

export interface NewStorage {
  id: string;
  /** A directory on the server, or an S3 URL. No response contains it. */
  location: string;
  areas: Area[];
}

export interface NewVirtualTable {
  name: string;
  description?: string;
  /** One T-SQL `SELECT`, with no parameters. */
  sql: string;
}

export interface OpenGap {
  reason:
    | 'no_compensation'
    | 'conflict'
    | 'not_restored'
    | 'compensation_failed'
    | 'outcome_unknown'
    | 'step_failed'
    | 'blocked';
  actions: ('retry' | 'force' | 'accept' | 'applied' | 'not_applied')[];
  details: JsonObject;
  stepId: string;
  operation: string;
  target: string;
  message: string;
  /** Present once an operator has accepted the gap. */
  accepted?: Acceptance;
  sagaId: string;
  team: string;
}

export interface Origin {
  dataSourceName: string;
  tableName: string;
  column: string;
}

export interface Parameter {
  name: string;
  isRequired: boolean;
}

export interface Parameters {
  /** The values of `@name`s, and the inputs of procedures, named without the `@`. */
  parameters?: Inputs;
}

export interface Plan {
  /** The names that the saga's `locks` resolve to. */
  locks?: string[];
  /** Step ids, grouped by their depth in the dependency graph. */
  levels: string[][];
  steps: PlannedStep[];
  possibleGaps: PossibleGap[];
}

export interface PlannedSource {
  dataSourceName: string;
  tableName: string;
  predicatePushdown: boolean;
  projectionPushdown: boolean;
  pagingPushdown: boolean;
  aggregatePushdown: boolean;
  /** The other tables that the source joins to this one. */
  joinedTables: string[];
  pushedPredicates: string[];
  /** The columns that are filtered by the keys of another table, as in `customer_id from customers`. */
  pushedKeys: string[];
  /** The statement or request sent to the source. Empty if there were no keys to fetch. */
  executedSql: string;
}

export interface PlannedStep {
  guarantee: 'exactly_once' | 'idempotent' | 'at_most_once';
  compensation: 'automatic' | 'sql' | 'procedure' | 'restcall' | 'job' | 'publish' | 'not_needed' | 'none';
  id: string;
  dependsOn: string[];
}

export interface Poll {
  /** The delay from the end of one poll to the next. */
  intervalMs: number;
  /** How long to poll before the step fails. */
  timeoutMs: number;
  /** An expression that reads `response`. The step succeeds when it is true. */
  until: string;
}

export interface PossibleGap {
  reason: 'no_compensation' | 'conflict' | 'not_restored' | 'compensation_failed' | 'outcome_unknown' | 'step_failed';
  stepId: string;
  message: string;
}

export interface Problem {
  type?: string;
  title?: string;
  status: number;
  code:
    | 'MALFORMED_REQUEST'
    | 'UNAUTHENTICATED'
    | 'MISSING_SCOPE'
    | 'MISSING_GRANT'
    | 'URL_NOT_ALLOWED'
    | 'AREA_NOT_ALLOWED'
    | 'NOT_FOUND'
    | 'NAME_TAKEN'
    | 'IN_USE'
    | 'SAGA_ID_REUSED'
    | 'AMBIGUOUS_SAGA_ID'
    | 'LAST_ADMIN_KEY'
    | 'SAGA_FINISHED'
    | 'PAST_PIVOT'
    | 'SIGNAL_TOO_LATE'
    | 'ACTION_NOT_OFFERED'
    | 'NOT_COMPENSATED'
    | 'ALREADY_RERUN'
    | 'PRECONDITION_FAILED'
    | 'SAGA_UNFINISHED'
    | 'SAGA_ERASED'
    | 'BODY_TOO_LARGE'
    | 'UNSUPPORTED_MEDIA_TYPE'
    | 'INVALID_FIELD'
    | 'UNKNOWN_FIELD'
    | 'LIMIT_EXCEEDED'
    | 'DUPLICATE_STEP'
    | 'UNKNOWN_DEPENDENCY'
    | 'DEPENDENCY_CYCLE'
    | 'INVALID_PIVOT'
    | 'UNKNOWN_DEFINITION'
    | 'UNKNOWN_SOURCE'
    | 'UNKNOWN_TABLE'
    | 'UNKNOWN_COLUMN'
    | 'UNKNOWN_PARAMETER'
    | 'INVALID_REFERENCE'
    | 'INVALID_EXPRESSION'
    | 'EMPTY_FILTER'
    | 'READ_ONLY_TABLE'
    | 'PATH_OUTSIDE_ROOT'
    | 'UNREADABLE_FILE'
    | 'AMBIGUOUS_FILE'
    | 'NO_KEY'
    | 'RECEIPTS_UNAVAILABLE'
    | 'TEST_NOT_ALLOWED'
    | 'SQL_SYNTAX'
    | 'INVALID_QUERY'
    | 'UNSUPPORTED'
    | 'QUERY_FAILED'
    | 'VALUE_DOES_NOT_FIT'
    | 'AI_ANSWER_INVALID'
    | 'TOO_MANY_SAGAS'
    | 'QUERY_CANCELLED'
    | 'INTERNAL'
    | 'AI_NOT_CONFIGURED'
    | 'AI_UNAVAILABLE'
    | 'SOURCE_UNAVAILABLE'
    | 'SOURCE_PAUSED'
    | 'UNAVAILABLE'
    | 'OVERLOADED'
    | 'QUERY_TIMEOUT';
  detail: string;
  hint?: string;
  line?: number;
  column?: number;
  virtualTable?: string;
  errors: {
    code:
      | 'MALFORMED_REQUEST'
      | 'UNAUTHENTICATED'
      | 'MISSING_SCOPE'
      | 'MISSING_GRANT'
      | 'URL_NOT_ALLOWED'
      | 'AREA_NOT_ALLOWED'
      | 'NOT_FOUND'
      | 'NAME_TAKEN'
      | 'IN_USE'
      | 'SAGA_ID_REUSED'
      | 'AMBIGUOUS_SAGA_ID'
      | 'LAST_ADMIN_KEY'
      | 'SAGA_FINISHED'
      | 'PAST_PIVOT'
      | 'SIGNAL_TOO_LATE'
      | 'ACTION_NOT_OFFERED'
      | 'NOT_COMPENSATED'
      | 'ALREADY_RERUN'
      | 'PRECONDITION_FAILED'
      | 'SAGA_UNFINISHED'
      | 'SAGA_ERASED'
      | 'BODY_TOO_LARGE'
      | 'UNSUPPORTED_MEDIA_TYPE'
      | 'INVALID_FIELD'
      | 'UNKNOWN_FIELD'
      | 'LIMIT_EXCEEDED'
      | 'DUPLICATE_STEP'
      | 'UNKNOWN_DEPENDENCY'
      | 'DEPENDENCY_CYCLE'
      | 'INVALID_PIVOT'
      | 'UNKNOWN_DEFINITION'
      | 'UNKNOWN_SOURCE'
      | 'UNKNOWN_TABLE'
      | 'UNKNOWN_COLUMN'
      | 'UNKNOWN_PARAMETER'
      | 'INVALID_REFERENCE'
      | 'INVALID_EXPRESSION'
      | 'EMPTY_FILTER'
      | 'READ_ONLY_TABLE'
      | 'PATH_OUTSIDE_ROOT'
      | 'UNREADABLE_FILE'
      | 'AMBIGUOUS_FILE'
      | 'NO_KEY'
      | 'RECEIPTS_UNAVAILABLE'
      | 'TEST_NOT_ALLOWED'
      | 'SQL_SYNTAX'
      | 'INVALID_QUERY'
      | 'UNSUPPORTED'
      | 'QUERY_FAILED'
      | 'VALUE_DOES_NOT_FIT'
      | 'AI_ANSWER_INVALID'
      | 'TOO_MANY_SAGAS'
      | 'QUERY_CANCELLED'
      | 'INTERNAL'
      | 'AI_NOT_CONFIGURED'
      | 'AI_UNAVAILABLE'
      | 'SOURCE_UNAVAILABLE'
      | 'SOURCE_PAUSED'
      | 'UNAVAILABLE'
      | 'OVERLOADED'
      | 'QUERY_TIMEOUT';
    pointer: string;
    detail: string;
    hint?: string;
  }[];
}

export interface ProcedureStep {
  operation: 'execute';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  spParameters?: Inputs;
  compensationSpParameters?: Inputs;
  /** A procedure capability. */
  table: string;
  compensationTable?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface Prompt {
  /** The request in natural language. It is sent to the model unchanged. */
  prompt: string;
}

export interface PublishStep {
  operation: 'publish';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Any JSON with references and expressions. `{}` when omitted. */
  data?: Input;
  compensationData?: Input;
  /** The timeout of each attempt. For a job, it includes the time in the queue. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  routingKey?: Reference | string;
  headers?: Inputs;
  queue?: string;
  /** A RabbitMQ exchange, instead of `queue`. */
  exchange?: string;
  /** If false, a message that the broker did not confirm is not published again. True when omitted. */
  idempotent?: boolean;
  /** A source of type `Queue`. */
  dataSource: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface QueryDetail {
  status: 'succeeded' | 'failed' | 'cancelled';
  requestId: string;
  startedAt: string;
  /** The name of the API key that ran the query. */
  keyName: string;
  /** In a list, only its first 1,000 characters. */
  originalSql: string;
  totalMs: number;
  rowCount?: number;
  error?: QueryError;
  parameters: JsonObject;
  sourceSummaries: SourceSummary[];
  timeline: Span[];
}

export interface QueryError {
  code: string;
  detail: string;
}

export interface QueryLogPage {
  queries: QuerySummary[];
  nextCursor: string | null;
}

export interface QueryRequest {
  /** The values of `@name`s, and the inputs of procedures, named without the `@`. */
  parameters?: Inputs;
  /** The maximum number of rows in the response. Further rows are omitted. */
  maxRows?: number;
  /** One T-SQL `SELECT`. */
  sql: string;
}

export interface QueryResult {
  /** Keyed by column name. */
  rows: JsonObject[];
  rowCount: number;
  columns: ResultColumn[];
  originalSql: string;
  totalMs: number;
  requestId: string;
  sourceSummaries: SourceSummary[];
}

export interface QueryStep {
  operation: 'query';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name`, which take precedence over the saga's parameters, and the inputs of procedures. */
  parameters?: Inputs;
  /** The number of rows that the result must have. Any number when omitted. */
  expectRows?: number | { min?: number; max?: number };
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** One federated T-SQL `SELECT`, as for `POST /api/query`. */
  sql: string;
  /** Repeats the query until a condition on its output holds. */
  poll?: Poll;
  retry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface QuerySummary {
  status: 'succeeded' | 'failed' | 'cancelled';
  requestId: string;
  startedAt: string;
  /** The name of the API key that ran the query. */
  keyName: string;
  /** In a list, only its first 1,000 characters. */
  originalSql: string;
  totalMs: number;
  rowCount?: number;
  error?: QueryError;
}

export interface Repair {
  /** One of the gap's `actions`, or `stop_retrying` for a step or a compensation that has a `nextAttemptAt`. */
  action: 'retry' | 'force' | 'accept' | 'applied' | 'not_applied' | 'stop_retrying';
  /** With the action `applied`: the step's output, with at least the fields that its undo refers to. */
  output?: Inputs;
  /** With the action `force`: the gap's `details` as they were read. Only the values in them are overwritten. */
  expectedDetails?: Inputs;
  /** Recorded in the saga's history. */
  note?: string;
}

export interface Rerun {
  /** Replaces the original's parameters of the same names. */
  parameters?: Inputs;
  /** The id of the new saga. A UUID when omitted. */
  sagaId?: string;
}

export interface ResourceChange {
  kind: 'DataSource' | 'Capability' | 'VirtualTable' | 'Definition';
  action: 'create' | 'update' | 'delete';
  name: string;
  /** Empty for `delete`. */
  differences: FieldDifference[];
}

export interface ResourceList {
  /** Secrets are masked. */
  resources: (SourceResource | CapabilityResource | VirtualTableResource | DefinitionResource)[];
}

export interface ResultColumn {
  type:
    | 'string'
    | 'int'
    | 'long'
    | 'float'
    | 'double'
    | 'decimal'
    | 'bool'
    | 'DateTime'
    | 'Guid'
    | 'Date'
    | 'Time'
    | 'Json'
    | 'Binary';
  name: string;
  precision?: number;
  scale?: number;
}

export interface Retry {
  /** The maximum number of attempts, including the first. */
  attempts?: number;
  /** The delay before the first retry. Each later delay is twice as long. */
  backoffMs?: number;
}

export interface RowDifference {
  /** The row's key columns. Empty if the table has no key. */
  key: JsonObject;
  /** Null for a row that the run left behind. */
  before: JsonObject | null;
  /** Null for a row that the run removed. */
  after: JsonObject | null;
  dataSource: string;
  /** The table's registered name, or else its name at the source. */
  table: string;
}

export interface SagaCounts {
  bucketMs: number;
  /** Oldest first. The last bucket contains the current time. */
  buckets: CountBucket[];
  /** The sagas of any age that are running or compensating. */
  underWay: number;
  /** The sagas of any age that wait for an operator. */
  needingAttention: number;
  openGaps: number;
}

export interface SagaDraft {
  /** A body for `POST /api/sagas`. It has been planned, and not run. */
  saga: SagaRequest;
  explanation: string;
}

export interface SagaEvent {
  sequence: number;
  at: string;
  type: string;
  stepId?: string;
  attempt?: number;
  message?: string;
  reason?: string;
  retryAt?: string;
  /** The latest time at which a `wait` step ends. */
  until?: string;
  signal?: string;
  action?: string;
  by?: string;
  note?: string;
  /** The bulk operation that repaired the gap. */
  bulkOperationId?: string;
}

export interface SagaPage {
  sagas: SagaSummary[];
  nextCursor: string | null;
}

export interface SagaRequest {
  /** The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone. */
  timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  locks?: Input[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  lockTimeoutMs?: number;
  /** Up to 20 pairs of text, by which the list of sagas can be filtered. */
  labels?: { [k: string]: string };
  parameters?: Inputs;
  steps: (
    | InsertStep
    | UpdateStep
    | UpsertStep
    | DeleteStep
    | SqlStep
    | ProcedureStep
    | HttpStep
    | JobStep
    | PublishStep
    | QueryStep
    | WaitStep
    | ComputeStep
    | FailStep
    | SubsagaStep
  )[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  output?: Input;
  /** Submitting the same id and body again returns the existing saga. A UUID when omitted. */
  sagaId?: string;
  /** A name by which the list of sagas can be filtered. */
  name?: string;
  /** No step starts before this time. */
  startAt?: string;
  /** Receives the signed result whenever the saga ends or needs attention. */
  webhookUrl?: string;
  webhookRetry?: Retry;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  retentionDays?: number;
}

export interface SagaResult {
  labels?: { [k: string]: string };
  status: 'running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention';
  /** The saga's resolved `output`, once it has succeeded. If that cannot be evaluated, `errorMessage` says why. */
  output?: Json;
  /** The name of the definition that the saga runs. `version` is the definition's version. */
  definition?: string;
  version?: number;
  /** The id of the saga that this one reruns. */
  rerunOf?: string;
  /** The id of this saga's rerun. Only `GET /api/sagas/{sagaId}` returns it. */
  rerunAs?: string;
  /** Only in the response to a signal: true if one of that name had already been received, so this one changed nothing. */
  isSignalIgnored?: boolean;
  startAt?: string;
  /** Present while the saga waits for a lock, or one of its steps for a paused source or a rate limit. */
  waitingFor?: WaitingFor;
  /** The steps in request order, each followed by its items, then the compensations in the order they ran. */
  steps: StepResult[];
  gaps: Gap[];
  sagaId: string;
  team: string;
  name?: string;
  success: boolean;
  createdAt: string;
  durationMs: number;
  errorMessage?: string;
  /** In a list: the saga has been erased, and only its id, status and times remain. */
  erased?: boolean;
}

export interface SagaSummary {
  labels?: { [k: string]: string };
  status: 'running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention';
  sagaId: string;
  team: string;
  name?: string;
  success: boolean;
  createdAt: string;
  durationMs: number;
  errorMessage?: string;
  /** In a list: the saga has been erased, and only its id, status and times remain. */
  erased?: boolean;
}

export interface SagaTest {
  /** The body of `POST /api/sagas`. Its `sagaId`, `startAt`, `onFailure` and `webhookUrl` are ignored. */
  saga: SagaRequest | DefinitionRun;
  /** The output that a step gets in place of its action, by step id. A stubbed step is not compensated either. */
  stubs?: { [k: string]: Inputs };
  /** The tables and columns that are not compared, such as `audit_log` or `orders.updated_at`. */
  ignore?: string[];
}

export interface SagaTestResult {
  /** Whether every run passed. */
  passed: boolean;
  runs: SagaTestRun[];
  /** The steps whose effects were not compared: those that are stubbed, act on a service, or were never applied. */
  uncomparedStepIds: string[];
}

export interface SagaTestRun {
  status: 'running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention';
  /** The step that was made to fail. Null for the run that fails after the last step. */
  failedStepId: string | null;
  sagaId: string;
  passed: boolean;
  /** Why the run did not pass. */
  errorMessage?: string;
  /** The test accepts each gap, so that none stays open. */
  gaps: Gap[];
  /** The rows that were not restored, up to 100 of each table. */
  differences: RowDifference[];
}

export interface Schedule {
  parameters?: Inputs;
  /** `skip` starts no saga while that of the previous run is unfinished. `allow` when omitted. */
  overlap?: 'allow' | 'skip';
  /** Five fields, or six with the seconds first. */
  cron: string;
  /** An IANA name, such as Europe/Berlin. UTC when omitted. */
  timeZone?: string;
  /** If true, no run starts. The runs that are missed meanwhile are not made up. */
  paused?: boolean;
}

export interface SourceChange {
  options?: Inputs;
  type?: 'Rdbms' | 'NoSql' | 'Rest' | 'Soap' | 'Cloud' | 'VectorDb' | 'File' | 'Queue';
  name?: string;
  connectionStringTemplate?: string;
  /** Ignored, so that a response can be sent back. */
  id?: string;
  /** Ignored, so that a response can be sent back. */
  lastError?: string;
  /** Ignored, so that a response can be sent back. */
  etag?: string;
  /** `false` pauses the source, and `true` resumes it. */
  isActive?: boolean;
  /** Taken from the connection string when omitted. */
  subType?: string;
  description?: string;
  username?: string;
  password?: string;
}

export interface Source {
  type: 'Rdbms' | 'NoSql' | 'Rest' | 'Soap' | 'Cloud' | 'VectorDb' | 'File' | 'Queue';
  options: JsonObject;
  id: string;
  name: string;
  subType: string | null;
  /** The connection string, with secrets masked. */
  connectionStringTemplate: string;
  description: string | null;
  username?: string;
  /** False while the source is paused. */
  isActive: boolean;
  /** Why the node that responds cannot open the source. */
  lastError?: string;
  /** The `ETag`, for `If-Match`. */
  etag: string;
}

export interface SourceList {
  dataSources: Source[];
}

export interface SourceResource {
  options?: Inputs;
  /** `File` when omitted. */
  type?: 'Rdbms' | 'NoSql' | 'Rest' | 'Soap' | 'Cloud' | 'VectorDb' | 'File' | 'Queue';
  /** Taken from the connection string when omitted. */
  subType?: string;
  description?: string;
  username?: string;
  password?: string;
  name: string;
  kind: 'DataSource';
  /** Registers the source's tables. */
  discover?: boolean | DiscoveryRequest;
  /** A URL, or the `Host=…;Database=…` form. Required unless `file` is set. */
  connectionStringTemplate?: string;
  /** For a `File` source: the path of its data, relative to this document's file. */
  file?: string;
  /** The content of `file`. The CLI sets it. */
  contentBase64?: string;
}

export interface SourceSummary {
  /** Null when the fetch did not finish. */
  rowsFetched: number | null;
  startMs: number;
  durationMs: number;
  dataSourceName: string;
  tableName: string;
  predicatePushdown: boolean;
  projectionPushdown: boolean;
  pagingPushdown: boolean;
  aggregatePushdown: boolean;
  /** The other tables that the source joins to this one. */
  joinedTables: string[];
  pushedPredicates: string[];
  /** The columns that are filtered by the keys of another table, as in `customer_id from customers`. */
  pushedKeys: string[];
  /** The statement or request sent to the source. Empty if there were no keys to fetch. */
  executedSql: string;
}

export interface SourceTest {
  ok: boolean;
  message: string;
}

export interface Span {
  name: 'plan' | 'fetch' | 'execute';
  /** For a fetch. */
  tableName?: string;
  startMs: number;
  durationMs: number;
}

export interface SqlDraft {
  /** Present if the statement has parameters, such as the inputs of a procedure. */
  parameters?: JsonObject;
  /** The statement, validated against the catalog but not run. */
  sql: string;
  explanation: string;
}

export interface SqlStep {
  operation: 'rawsql';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  compensationExpectRows?: number | { min?: number; max?: number };
  expectRows?: number | { min?: number; max?: number };
  /** Selects this table's source, instead of `dataSource`. */
  table?: string;
  actionSql: string;
  compensationSql?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface StatusCounts {
  running: number;
  compensating: number;
  succeeded: number;
  compensated: number;
  compensated_with_gaps: number;
  needs_attention: number;
}

export interface StepInput {
  /** The fields of the action. A reference that cannot be resolved yet appears as it was written. */
  input: JsonObject;
  /** The fields of the compensation, if the step declares one. */
  compensationInput?: JsonObject;
}

export interface StepResult {
  status: 'pending' | 'running' | 'waiting' | 'succeeded' | 'failed' | 'unknown' | 'skipped' | 'cancelled';
  output?: JsonObject;
  /** An item's id ends in its index, as in "ship[0]", and a compensation's in ":compensation". */
  id: string;
  success: boolean;
  attempts: number;
  durationMs: number;
  /** The error of the last attempt. */
  errorMessage?: string;
  /** When a pending retry is due. It runs earlier if its source was unreachable and becomes reachable. */
  nextAttemptAt?: string;
}

export interface StorageChange {
  id?: string;
  location?: string;
  areas?: Area[];
  /** Ignored, so that a response can be sent back. */
  etag?: string;
}

export interface Storage {
  id: string;
  areas: Area[];
  /** The `ETag`, for `If-Match`. */
  etag: string;
}

export interface StorageList {
  storages: Storage[];
}

export interface SubmittedSaga {
  /** The request as it was accepted, with its header values and its webhook URL masked. */
  request: SagaRequest;
  plan: Plan;
}

export interface SubsagaStep {
  operation: 'subsaga';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** With `steps`: any JSON with references to them. The subsaga's output has it, resolved, as `output`. */
  output?: Input;
  /** The definition's version. The latest version at submission when omitted. */
  version?: number;
  /** What its steps read as `parameters`. */
  parameters?: Inputs;
  /** Its steps, which read only each other and `parameters`. Their ids appear as `ID/STEP`. */
  steps?: (
    | InsertStep
    | UpdateStep
    | UpsertStep
    | DeleteStep
    | SqlStep
    | ProcedureStep
    | HttpStep
    | JobStep
    | PublishStep
    | QueryStep
    | WaitStep
    | ComputeStep
    | FailStep
    | SubsagaStep
  )[];
  /** The name of a saga definition, instead of `steps`. */
  definition?: string;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface Trigger {
  /**
   * An expression over the parameters that gives the saga's id: its text, a `$cel` or a `$from`. When omitted, the id
   * combines the definition's name, the queue and the message's id.
   */
  sagaId?: Input;
  /** A source of type `Queue`. */
  dataSource: string;
  queue: string;
  /** If true, the messages stay in the queue. */
  paused?: boolean;
}

export interface UpdateStep {
  operation: 'update';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  compensationExpectRows?: number | { min?: number; max?: number };
  /** Maps columns to a value or to `$eq $ne $gt $gte $lt $lte $in`. */
  filter: Filter;
  /** The number of rows that must match. At least one when omitted. */
  expectRows?: number | { min?: number; max?: number };
  /** Maps columns to a value or to `{"$increment": n}`. */
  setClauses: SetClauses;
  table: string;
  compensationSql?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface UpsertStep {
  operation: 'upsert';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  parameters?: Inputs;
  /** The timeout of each attempt. */
  timeoutMs?: number;
  /** `none` disables the step's undo. */
  compensation?: 'none';
  compensationExpectRows?: number | { min?: number; max?: number };
  /** A row, or an array of rows. */
  payload: Input;
  /** What to set in an existing row: a value or `{"$increment": n}` for each column. Its payload row when omitted. */
  setClauses?: SetClauses;
  /** The columns of the unique constraint by which existing rows are found. The table's key when omitted. */
  conflictColumns?: string[];
  table: string;
  compensationSql?: string;
  dataSource?: string;
  retry?: Retry;
  compensationRetry?: Retry;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface VirtualTableChange {
  name?: string;
  description?: string;
  sql?: string;
}

export interface VirtualTable {
  name: string;
  /** The team that alone sees it. Absent if it is shared. */
  ownerTeam?: string;
  description: string | null;
  sql: string;
  /** The `ETag` of `sql` and `description`, for `If-Match`. */
  etag: string;
  /** The tables and virtual tables that `sql` references. */
  uses: string[];
  columns: ResultColumn[];
  /** Present if a change to a capability made `sql` invalid. `columns` is then empty. */
  error?: string;
}

export interface VirtualTableList {
  virtualTables: VirtualTable[];
}

export interface VirtualTableResource {
  kind: 'VirtualTable';
  name: string;
  description?: string;
  /** One T-SQL `SELECT`, with no parameters. */
  sql: string;
}

export interface WaitStep {
  operation: 'wait';
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  when?: Filter | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  forEach?: Reference | readonly Input[];
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  concurrency?: number;
  /** How long to wait for the signal before the step fails. Without it, there is no limit. */
  timeoutMs?: Reference | number;
  /** How long to wait, instead of waiting for a signal. */
  durationMs?: Reference | number;
  /** The ISO 8601 time at which the wait ends, instead of `signal` or `durationMs`. */
  until?: Reference | string;
  /** The name of the signal to wait for. */
  signal?: string;
  id: string;
  dependsOn?: string[];
  /** If true, the saga continues when this step fails. */
  optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  pivot?: boolean;
}

export interface WaitingFor {
  kind: 'lock' | 'source' | 'rate_limit';
  /** The name of the lock or of the source. */
  name: string;
}

export interface Workbook {
  /** The sheet that the table reads. */
  sheet: string;
  /** Every sheet of the workbook, in order, including hidden and empty ones. */
  sheets: string[];
}
