import type { Connector, Driver } from '#connector';
import { createStepRunner } from '../drivers/postgres/target.ts';
import { type Feature, type Sample, type ConnectorSettings, useResources } from './adapter.ts';

/** A direct database connection that bypasses the driver. */
export interface Client {
  /** Runs the statements in `text`, and returns the rows of the last. */
  query(text: string): Promise<any[]>;
  /** Returns every row exactly as it is stored. */
  dump(table: string): Promise<string[]>;
  close(): Promise<void>;
}

export interface Server {
  /** Returns the connection string of an empty database. */
  createDatabase(): Promise<string>;
  connect(url: string): Promise<Client>;
  /** Whether a statement that contains `name` is running. */
  isRunning(client: Client, name: string): Promise<boolean>;
  /** Makes the database at `url` unreachable, and returns a function that restores it. */
  makeUnreachable(url: string): Promise<() => Promise<void>>;
  destroy(): Promise<void>;
}

/** Connects one SQL driver, its test server and its dialect to the SQL conformance tests. */
export interface SqlAdapter {
  readonly name: string;
  readonly driver: Driver;
  readonly unsupportedFeatures: readonly Feature[];
  start(): Promise<Server>;
  readonly samples: readonly Sample[];
  /** Column types, each with SQL for a value that has no exact form in JSON. */
  readonly edgeCaseValues: readonly [type: string, sql: string][];
  readonly sql: {
    /** The column definition of an auto-generated key. */
    readonly serial: string;
    /** Creates `notes`, whose `stamp` the database sets on every update. */
    readonly stampedNotes: string;
    /** Adds the amount of each inserted item to the total of its order. */
    readonly totalTrigger: string;
    /** A view `slow` with a column `n`, which takes minutes to read. */
    readonly slowView: string;
    /** Creates `take(item, amount)`, which decrements the stock. */
    readonly procedure?: string;
    /** The table `things` of the random queries, with no rows. */
    readonly things: string;
  };
}

export type SqlSuite = ReturnType<typeof useSqlSuite>;

/**
 * Starts a server for the enclosing suite. `createDatabase` creates a database with `schema`, whose connections close
 * after the test.
 */
export function useSqlSuite(adapter: SqlAdapter) {
  let server: Server;
  beforeAll(async () => (server = await adapter.start()));
  afterAll(() => server.destroy());

  const closeAfterTest = useResources();
  const connect = async (
    url: string,
    { options = {}, maxUndoRows = 100_000 }: ConnectorSettings = {},
  ): Promise<Connector> => {
    const config = { name: 'shop', connectionStringTemplate: url, options };
    return closeAfterTest(await adapter.driver.open(config, { concurrency: 20, maxUndoRows }));
  };
  return {
    adapter,
    getServer: () => server,
    closeAfterTest,
    connect,
    /** Returns `it`, or `it.skip` if the adapter does not support `feature`. */
    itIfSupported: (feature: Feature) => (adapter.unsupportedFeatures.includes(feature) ? it.skip : it),
    createDatabase: async (schema: string, settings?: ConnectorSettings) => {
      const url = await server.createDatabase();
      const connector = await connect(url, settings);
      const connectClient = async () => closeAfterTest(await server.connect(url));
      const client = await connectClient();
      await client.query(schema);
      const dump = async (...tables: string[]) => {
        const rows: string[][] = [];
        for (const table of tables) rows.push((await client.dump(table)).sort());
        return rows;
      };
      return {
        ...createStepRunner(connector),
        url,
        connector,
        client,
        query: (text: string) => client.query(text),
        dump,
        connectClient,
      };
    },
  };
}

export { TEXT } from './fixtures.ts';
