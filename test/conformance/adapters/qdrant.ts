import { randomBytes } from 'node:crypto';
import { type JsonObject, stringifyJson } from '#json';
import { parseVerbatim } from '../../../libs/drivers/documents/json-cells.ts';
import { qdrantDriver } from '../../../libs/drivers/documents/qdrant/driver.ts';
import { startFakeQdrant } from '../../support/fake-qdrant.ts';
import { SAMPLES } from '../fixtures.ts';
import type { Adapter, SourceFixture } from '../adapter.ts';
import { serializeSorted } from './rest.ts';

export type QdrantFixture = SourceFixture & {
  /** Creates a collection, and returns its name. */
  createCollection: (table: string, vectors: object, points: object[], settings?: object) => Promise<string>;
};

/**
 * Set `TEST_QDRANT_URL` to test a real server that needs no API key. The tests delete the collections that they create.
 */
const realUrl = process.env.TEST_QDRANT_URL;

export const qdrant: Adapter<QdrantFixture> = {
  name: realUrl ? 'Qdrant' : 'Qdrant (fake)',
  driver: qdrantDriver,
  unsupportedFeatures: [
    'receipts',
    'filter pushdown',
    'paging pushdown',
    ...(realUrl ? (['long reads', 'outages'] as const) : []),
  ],
  samples: SAMPLES,
  async start() {
    const fakeServer = realUrl ? undefined : await startFakeQdrant();
    const url = realUrl ?? fakeServer!.url;
    const names = new Map<string, string>();
    const createdNames: string[] = [];
    async function sendRequest(method: string, path: string, body?: object): Promise<any> {
      const headers = { 'content-type': 'application/json', connection: 'close' };
      const response = await fetch(`${url}/collections/${path}`, {
        method,
        headers,
        body: body && stringifyJson(body),
      });
      if (!response.ok) throw new Error(await response.text());
      return (parseVerbatim(await response.text()) as JsonObject).result;
    }
    const applyOperation = (table: string, operation: object) =>
      sendRequest('POST', `${names.get(table)}/points/batch?wait=true`, { operations: [operation] });
    const toPoint = ({ id, ...payload }: JsonObject) => ({ id, payload, vector: [0.6, 0.8] });
    const listPoints = async (table: string): Promise<any[]> =>
      (
        await sendRequest('POST', `${names.get(table)}/points/scroll`, {
          limit: 1000,
          with_payload: true,
          with_vector: true,
        })
      ).points;
    async function createCollection(table: string, vectors: object, points: object[], settings = {}) {
      const name = table === 'slow' ? table : `kiwi_test_${table}_${randomBytes(4).toString('hex')}`;
      names.set(table, name);
      createdNames.push(name);
      await sendRequest('PUT', name, { vectors, ...settings });
      if (points.length > 0) await applyOperation(table, { upsert: { points } });
      return name;
    }
    return {
      async load(tables) {
        for (const { name, rows } of tables)
          await createCollection(name, { size: 2, distance: 'Cosine' }, rows.map(toPoint));
        return {
          createCollection,
          source: { connectionStringTemplate: url },
          getCapabilityFields: ({ name, columns }) => ({ sourceName: names.get(name), columns }),
          dump: async (table) =>
            (await listPoints(table)).map(({ id, vector, payload }) => serializeSorted({ ...payload, id, vector })),
          readNumbers: async (table, column) => (await listPoints(table)).map(({ payload }) => Number(payload[column])),
          insertRow: (table, row) => applyOperation(table, { upsert: { points: [toPoint(row)] } }),
          updateRow: (table, id, payload) => applyOperation(table, { set_payload: { points: [id], payload } }),
          deleteRow: (table, id) => applyOperation(table, { delete: { points: [id] } }),
          isReading: async () => fakeServer!.hasPendingRequests(),
          makeUnreachable: fakeServer?.makeUnreachable,
        };
      },
      async destroy() {
        for (const name of createdNames) await sendRequest('DELETE', name);
        await fakeServer?.close();
      },
    };
  },
};
