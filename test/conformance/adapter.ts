import type { Driver } from '#connector';
import type { JsonObject } from '#json';
import { buildCapabilityRow } from '../../libs/catalog/capability-row.ts';
import { createStepRunner } from '../drivers/postgres/target.ts';
import type { TableFixture } from './fixtures.ts';

/** A feature that an adapter can declare unsupported, which skips the tests that need it. */
export type Feature =
  | 'writes'
  | 'receipts'
  | 'filter pushdown'
  | 'paging pushdown'
  | 'text order pushdown'
  /** A read that keeps the source busy, and whose cancellation is observable. */
  | 'long reads'
  | 'outages'
  | 'procedures'
  | 'key updates'
  | 'deferred constraints'
  | 'self-referencing cascades'
  | 'network'
  /** The source's user may create tables. */
  | 'DDL';

/** A column type (the native type, in a SQL database), a value to write, and the value read back if it differs. */
export type Sample = [type: string, written: unknown, expected?: unknown];

/**
 * A source loaded with table fixtures, and direct access to it that bypasses the driver. The optional members depend on
 * the supported features.
 */
export interface SourceFixture {
  /** The fields of the data source, except its name and type. */
  readonly source: { connectionStringTemplate: string; username?: string; password?: string; options?: JsonObject };
  /** Returns the fields needed to register `table` as a capability. Omitted if the table name is sufficient. */
  getCapabilityFields?(table: TableFixture): object;
  /** Returns every row exactly as it is stored. Required for `writes`, as are the next four methods. */
  dump?(table: string): Promise<string[]>;
  /** Returns the values of a numeric column, ordered by `id`. */
  readNumbers?(table: string, column: string): Promise<number[]>;
  insertRow?(table: string, row: JsonObject): Promise<unknown>;
  updateRow?(table: string, id: number, fields: JsonObject): Promise<unknown>;
  deleteRow?(table: string, id: number): Promise<unknown>;
  /** For `long reads`: whether the source is reading the `SLOW_VIEW` table. */
  isReading?(): Promise<boolean>;
  /** For `outages`: makes the source unreachable, and returns a function that restores it. */
  makeUnreachable?(): Promise<() => Promise<unknown>>;
}

interface AdapterInfo {
  readonly name: string;
  readonly driver: Driver;
  readonly unsupportedFeatures: readonly Feature[];
  readonly samples: readonly Sample[];
}

/** Connects one driver and its test server to the shared conformance tests. */
export interface Adapter<F extends SourceFixture = SourceFixture> extends AdapterInfo {
  start(): Promise<{
    /** Returns a source that contains only `tables`. */
    load(tables: readonly TableFixture[]): Promise<F>;
    destroy(): Promise<void>;
  }>;
}

export interface ConnectorSettings {
  options?: JsonObject;
  maxUndoRows?: number;
}

export type TestEnvironment<F extends SourceFixture = SourceFixture> = ReturnType<typeof createEnvironment<F>>;

/** Starts the server of `adapter` for the enclosing suite, and returns its test environment. */
export function useAdapter<F extends SourceFixture>(adapter: Adapter<F>) {
  let server: Awaited<ReturnType<Adapter<F>['start']>>;
  beforeAll(async () => (server = await adapter.start()));
  afterAll(() => server.destroy());
  return createEnvironment(adapter, (tables) => server.load(tables), useResources());
}

/** Returns a function that registers a resource to be closed after the current test. */
export function useResources() {
  const resources: { close(): Promise<void> }[] = [];
  afterEach(async () => {
    for (const resource of resources.splice(0).reverse()) await resource.close();
  });
  return <T extends { close(): Promise<void> }>(resource: T) => (resources.push(resource), resource);
}

export function createEnvironment<F extends SourceFixture>(
  adapter: AdapterInfo,
  load: (tables: readonly TableFixture[]) => Promise<F>,
  closeAfterTest: ReturnType<typeof useResources>,
) {
  const connect = async (
    { source }: Pick<SourceFixture, 'source'>,
    { options, maxUndoRows = 100_000 }: ConnectorSettings = {},
  ) => {
    const config = { name: 'shop', ...source, options: { ...source.options, ...options } };
    return closeAfterTest(await adapter.driver.open(config, { concurrency: 20, maxUndoRows }));
  };
  const isSupported = (feature: Feature) => !adapter.unsupportedFeatures.includes(feature);
  return {
    adapter,
    load,
    connect,
    closeAfterTest,
    isSupported,
    /** Returns `it`, or `it.skip` if the adapter does not support `feature`. */
    itIfSupported: (feature: Feature) => (isSupported(feature) ? it : it.skip),
    /** Loads a fixture, and opens the driver on it as the catalog would. */
    open: async (fixture: TableFixture, settings?: ConnectorSettings) => {
      const sourceFixture = await load([fixture]);
      const connector = await connect(sourceFixture, settings);
      const body: any = {
        dataSourceName: 'shop',
        tableName: fixture.name,
        ...sourceFixture.getCapabilityFields?.(fixture),
      };
      const describedTable = await connector.describeTable(body.sourceName ?? fixture.name, 'Table', body);
      const { shape: table, options } = buildCapabilityRow(body, describedTable!);
      return {
        ...createStepRunner(connector),
        sourceFixture: sourceFixture as Required<F>,
        connector,
        table,
        options: options as JsonObject,
        dump: async () => (await sourceFixture.dump!(fixture.name)).sort(),
        readQuantities: () => sourceFixture.readNumbers!(fixture.name, 'quantity'),
      };
    },
  };
}
