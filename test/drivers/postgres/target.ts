import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type {
  Command,
  Connector,
  AttemptOutcome,
  RowRange,
  AttemptContext,
  TableSchema,
} from '../../../libs/connector/index.ts';
import type { JsonObject } from '#json';
import { postgresDriver } from '../../../libs/drivers/sql/postgres/driver.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { createMemoryRowCoordinator } from '../../support/memory-row-coordinator.ts';
import { type PostgresServer, startPostgres } from '../../support/postgres-server.ts';

export type Target = Awaited<ReturnType<typeof openTarget>>;

// A shared statement waits only 5 ms for a lock, and its steps then run separately.
const BLOCKED_SESSIONS_SQL = `SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE NOT granted AND query NOT LIKE 'WITH input AS%'`;

interface Settings {
  options?: JsonObject;
  maxUndoRows?: number;
  /** Server settings for the driver's connections. */
  defaults?: Record<string, string>;
}

export function connect(url: string, { options = {}, maxUndoRows = 100_000 }: Settings = {}) {
  return postgresDriver.open(
    { name: 'shop', connectionStringTemplate: url, options },
    { concurrency: 20, maxUndoRows },
  );
}

/** Starts a server for the suite. `createTarget` opens a new database with `schema`, which is closed after the test. */
export function usePostgres() {
  let server: PostgresServer;
  const resources: { close(): Promise<void> }[] = [];
  beforeAll(async () => (server = await startPostgres({ deadlock_timeout: '100ms' })));
  afterEach(async () => {
    for (const resource of resources.splice(0).reverse()) await resource.close();
  });
  afterAll(() => server.destroy());
  const closeAfterTest = <T extends { close(): Promise<void> }>(resource: T) => (resources.push(resource), resource);
  return {
    getServer: () => server,
    closeAfterTest,
    createTarget: async (schema: string, settings?: Settings) =>
      closeAfterTest(await openTarget(await server.createDatabase(), schema, settings)),
  };
}

export async function openTarget(url: string, schema: string, settings: Settings = {}) {
  const clients: pg.Client[] = [];
  /** Opens another session, and returns a function that runs SQL in it and returns the rows of the last statement. */
  const openSession = async () => {
    const client = new pg.Client(url).on('error', () => undefined);
    clients.push(client);
    await client.connect();
    return async (text: string): Promise<any[]> => [await client.query(text)].flat().at(-1)!.rows;
  };
  const query = await openSession();
  await query(schema);
  for (const [name, value] of Object.entries(settings.defaults ?? {})) {
    await query(`ALTER DATABASE ${new URL(url).pathname.slice(1)} SET ${name} = ${value}`);
  }
  const connector = await connect(url, settings);
  return {
    ...createStepRunner(connector),
    url,
    connector,
    query,
    openSession,
    /** Returns every row of `tables` as text, for exact comparison. */
    dump: async (...tables: string[]) => {
      const selects = tables.map(
        (table) => `SELECT concat(tableoid::regclass, ROW(table_row.*)) AS row FROM ${table} table_row`,
      );
      return (await query(`${selects.join(' UNION ALL ')} ORDER BY 1`)).map(({ row }) => row);
    },
    waitUntilBlocked: (count = 1) =>
      waitUntil(async () => expect(await query(BLOCKED_SESSIONS_SQL)).toHaveLength(count)),
    async close() {
      for (const client of clients) await client.end();
      await connector.close();
    },
  };
}

let lastOrder = 0;
const rowCoordinator = createMemoryRowCoordinator();

export function createAttemptContext(timeoutMs = 10_000): AttemptContext {
  return { saga: randomUUID(), step: 0, timeoutMs, allocateCommitOrder: async () => ++lastOrder, rowCoordinator };
}

export function buildSqlCommand(text: string, parameters: JsonObject = {}, expectRows: RowRange = { min: 0 }): Command {
  return { kind: 'sql', text, parameters, expectRows };
}

/**
 * Returns helpers that build commands from filters and `set` clauses in saga syntax, and run them on `connector` as the
 * steps of one saga.
 */
export function createStepRunner(connector: Connector) {
  const writer = connector.writer!;
  const tableSchemas = new Map<string, TableSchema>();
  const getTableSchema = async (table: string | TableSchema) => {
    if (typeof table !== 'string') return table;
    if (!tableSchemas.has(table)) tableSchemas.set(table, (await connector.describeTable(table, 'Table'))!);
    return tableSchemas.get(table)!;
  };
  const toClauses = (object: object, defaultOperator: string): any[] =>
    Object.entries(object).map(([column, value]) => {
      const [operator] = Object.keys(value ?? {});
      return operator?.startsWith('$')
        ? { column, operator: operator.slice(1), value: value[operator] }
        : { column, operator: defaultOperator, value };
    });
  const commands = {
    insert: async (table: string | TableSchema, rows: any, overrides = {}): Promise<Command> => {
      return { kind: 'insert', table: await getTableSchema(table), undoable: true, rows: [rows].flat(), ...overrides };
    },
    update: async (table: string | TableSchema, set: object, filter: object, overrides = {}): Promise<Command> => {
      const commonFields = { table: await getTableSchema(table), undoable: true, expectRows: { min: 1 } };
      return {
        kind: 'update',
        ...commonFields,
        set: toClauses(set, 'set'),
        where: toClauses(filter, 'eq'),
        ...overrides,
      };
    },
    upsert: async (table: string | TableSchema, rows: any, set?: object, overrides = {}): Promise<Command> => {
      const schema = await getTableSchema(table);
      const common = { table: schema, undoable: true, conflictColumns: schema.key };
      return { kind: 'upsert', ...common, rows: [rows].flat(), set: set && toClauses(set, 'set'), ...overrides };
    },
    delete: async (table: string | TableSchema, filter: object, overrides = {}): Promise<Command> => {
      const commonFields = { table: await getTableSchema(table), undoable: true, expectRows: { min: 1 } };
      return { kind: 'delete', ...commonFields, where: toClauses(filter, 'eq'), ...overrides };
    },
  };
  const saga = randomUUID();
  let stepIndex = 0;
  const run = async (
    command: Command,
    key: AttemptContext = { ...createAttemptContext(30_000), saga, step: stepIndex++ },
  ) => {
    const outcome: any = await writer.write(command, key);
    const undo = (overrides = {}): Promise<AttemptOutcome & Record<string, any>> =>
      writer.undo({ force: false, undoData: outcome.undoData, isSagaUnfinished: async () => false, ...overrides }, key);
    return { ...outcome, key, undo } as Record<string, any> & { undo: typeof undo };
  };
  return {
    writer,
    getTableSchema,
    commands,
    run,
    insert: async (...args: Parameters<typeof commands.insert>) => run(await commands.insert(...args)),
    update: async (...args: Parameters<typeof commands.update>) => run(await commands.update(...args)),
    upsert: async (...args: Parameters<typeof commands.upsert>) => run(await commands.upsert(...args)),
    delete: async (...args: Parameters<typeof commands.delete>) => run(await commands.delete(...args)),
    sql: (...args: Parameters<typeof buildSqlCommand>) => run(buildSqlCommand(...args)),
    call: async (name: string, parameters: JsonObject = {}) =>
      run({ kind: 'call', procedure: (await connector.describeTable(name, 'SpWrite'))!, parameters }),
  };
}

export const APPLIED_OUTCOME = { kind: 'applied' };
export const matchFailure = (message: RegExp) => ({
  kind: 'failed',
  message: expect.stringMatching(message),
});
export const matchConflict = (message: RegExp) => ({
  kind: 'conflict',
  message: expect.stringMatching(message),
});
