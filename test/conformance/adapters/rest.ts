import { type JsonObject, stringifyJson } from '#json';
import { restDriver } from '../../../libs/drivers/rest/driver.ts';
import { startRestStore } from '../../support/rest-store.ts';
import { SAMPLES } from '../fixtures.ts';
import type { Adapter } from '../adapter.ts';

export const compareById = (left: any, right: any) => (BigInt(String(left.id)) < BigInt(String(right.id)) ? -1 : 1);
/** Serializes `row` with sorted keys, because removing and restoring a property changes the key order. */
export const serializeSorted = (row: JsonObject) =>
  stringifyJson(Object.entries(row).sort(([left], [right]) => (left < right ? -1 : 1)));

export const rest: Adapter = {
  name: 'REST',
  driver: restDriver,
  unsupportedFeatures: ['receipts', 'filter pushdown', 'paging pushdown'],
  samples: SAMPLES,
  async start() {
    const store = await startRestStore();
    store.setInterceptor((request, handleRequest) =>
      request.url.pathname === '/slow' ? undefined : handleRequest(request),
    );
    const getRows = (table: string) => store.tables.get(table)!;
    return {
      async load(tables) {
        for (const { name, rows } of tables)
          store.tables.set(
            name,
            rows.map((row) => ({ ...row })),
          );
        return {
          source: { connectionStringTemplate: store.url },
          getCapabilityFields: ({ columns }) => ({ columns, identityColumn: 'id' }),
          dump: async (table) => getRows(table).map(serializeSorted),
          readNumbers: async (table, column) =>
            getRows(table)
              .toSorted(compareById)
              .map((row) => Number(row[column])),
          insertRow: async (table, row) => getRows(table).push(row),
          updateRow: async (table, id, fields) =>
            Object.assign(
              getRows(table).find((row) => row.id === id)!,
              fields,
            ),
          deleteRow: async (table, id) =>
            store.tables.set(
              table,
              getRows(table).filter((row) => row.id !== id),
            ),
          isReading: async () => store.hasPendingRequests(),
          makeUnreachable: store.makeUnreachable,
        };
      },
      destroy: store.close,
    };
  },
};
