import type { JsonSchemaType } from '@modelcontextprotocol/server';
import type { DefinitionRun, Inputs, JsonObject, KiwiFabricClient, QueryOf, Saga, SagaResult } from '#client';

export interface Tool {
  readonly name: string;
  readonly description: string;
  /** The JSON Schema of each input. The protocol's SDK validates a call against them. */
  readonly properties?: Record<string, JsonSchemaType>;
  readonly required?: string[];
  call(client: KiwiFabricClient, input: never, signal: AbortSignal): Promise<unknown>;
}

const DEFAULT_ROW_LIMIT = 100;
/** Below the 60 s after which MCP clients abandon a call. */
const RUN_WAIT_MS = 30_000;

const TEXT = { type: 'string', minLength: 1 } as const;
const PAGING = {
  limit: { type: 'integer', minimum: 1, maximum: 1000, description: 'The page size. 50 when omitted.' },
  cursor: { ...TEXT, description: 'The nextCursor of the previous page' },
} as const;

export const READ_TOOLS: readonly Tool[] = [
  {
    name: 'list_tables',
    description: 'List the tables, procedures and virtual tables that queries and sagas can use.',
    async call(client) {
      const [capabilities, virtualTables] = await Promise.all([client.listCapabilities(), client.listVirtualTables()]);
      return {
        tables: [
          ...capabilities.map(({ tableName: name, kind, dataSourceName: dataSource, description }) => ({
            name,
            kind,
            dataSource,
            description,
          })),
          ...virtualTables.map(({ name, description }) => ({ name, kind: 'VirtualTable', description })),
        ],
      };
    },
  },
  {
    name: 'describe_table',
    description: 'Read the columns and the key of a table or a virtual table, or the parameters of a procedure.',
    properties: { name: TEXT },
    required: ['name'],
    async call(client, { name }: { name: string }) {
      const virtualTables = await client.listVirtualTables();
      return (
        virtualTables.find((table) => table.name.toLowerCase() === name.toLowerCase()) ?? client.getCapability(name)
      );
    },
  },
  {
    name: 'query',
    description: 'Run a read-only T-SQL SELECT, which may join tables of different sources. Use TOP, not LIMIT.',
    properties: {
      sql: TEXT,
      parameters: { type: 'object', description: 'The value of each @name in sql' },
      limit: {
        type: 'integer',
        minimum: 1,
        maximum: 10_000,
        description: `The most rows to return. ${DEFAULT_ROW_LIMIT} when omitted.`,
      },
    },
    required: ['sql'],
    async call(
      client,
      { sql, parameters, limit = DEFAULT_ROW_LIMIT }: { sql: string; parameters?: Inputs; limit?: number },
      signal,
    ) {
      const { columns, rows } = await client.query<JsonObject>(sql, parameters, { maxRows: limit + 1, signal });
      return { columns, rows: rows.slice(0, limit), isTruncated: rows.length > limit };
    },
  },
  {
    name: 'list_definitions',
    description: 'List the saved saga definitions, each with the JSON Schema of its parameters.',
    async call(client) {
      const definitions = await client.listDefinitions();
      return {
        definitions: definitions.map(({ name, version, description, parameterSchema }) => ({
          name,
          version,
          description,
          parameterSchema,
        })),
      };
    },
  },
  {
    name: 'get_definition',
    description: 'Read the steps of a saga definition.',
    properties: { name: TEXT },
    required: ['name'],
    call: (client, { name }: { name: string }) => client.getDefinition(name),
  },
  {
    name: 'plan_saga',
    description:
      "Validate a saga, and return each step's order, guarantee and undo, and the possible gaps. Runs nothing.",
    properties: {
      saga: {
        type: 'object',
        description:
          'Either {"definition", "parameters"}, or {"steps"} with steps such as {"id": "reserve", "operation": "update", ' +
          '"table": "stock", "setClauses": {"quantity": {"$increment": -1}}, "filter": {"sku": "A"}}',
      },
    },
    required: ['saga'],
    call: (client, { saga }: { saga: Saga }, signal) => client.planSaga(saga, { signal }),
  },
  {
    name: 'list_sagas',
    description: 'List sagas, newest first.',
    properties: {
      status: {
        ...TEXT,
        description:
          'Any of running, compensating, succeeded, compensated, compensated_with_gaps and needs_attention, separated by commas',
      },
      name: TEXT,
      label: { ...TEXT, description: 'A label as key:value' },
      table: { ...TEXT, description: 'Only sagas with a step on this table' },
      ...PAGING,
    },
    call: (client, filter: QueryOf<'GET /api/sagas'>) => client.listSagas(filter),
  },
  {
    name: 'get_saga',
    description: "Read a saga's status, its steps with their outputs and errors, and its gaps.",
    properties: { sagaId: TEXT },
    required: ['sagaId'],
    call: (client, { sagaId }: { sagaId: string }, signal) => client.getSaga(sagaId, { signal }),
  },
  {
    name: 'list_gaps',
    description:
      'List the open gaps of all sagas. A gap is a step that was neither undone nor proved to have had no effect.',
    properties: PAGING,
    call: (client, page: QueryOf<'GET /api/gaps'>) => client.listGaps(page),
  },
];

export const WRITE_TOOLS: readonly Tool[] = [
  {
    name: 'run_definition',
    description:
      'Run a saved saga definition, which changes real data. If the result is still running, read it later with get_saga.',
    properties: {
      definition: TEXT,
      parameters: { type: 'object' },
      sagaId: { ...TEXT, description: 'A repeated call with the same sagaId does not run the saga again.' },
    },
    required: ['definition'],
    call: runDefinition,
  },
];

async function runDefinition(client: KiwiFabricClient, run: DefinitionRun, signal: AbortSignal): Promise<SagaResult> {
  const { sagaId } = await client.startSaga(run, { signal });
  const timeoutSignal = AbortSignal.timeout(RUN_WAIT_MS);
  try {
    return await client.waitForSaga(sagaId, { signal: AbortSignal.any([signal, timeoutSignal]) });
  } catch (error) {
    if (!timeoutSignal.aborted) throw error;
    return client.getSaga(sagaId, { signal });
  }
}
