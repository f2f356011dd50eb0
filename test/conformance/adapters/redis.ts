import { Redis } from 'ioredis';
import { stringifyJson } from '#json';
import { redisDriver } from '../../../libs/drivers/documents/redis/driver.ts';
import { startProxy } from '../../support/proxy.ts';
import { startRedis } from '../../support/redis-server.ts';
import { SAMPLES } from '../fixtures.ts';
import type { Adapter, SourceFixture } from '../adapter.ts';
import { compareById, serializeSorted } from './rest.ts';

export type RedisFixture = SourceFixture & { redis: Redis; url: string };

const serializeCell = (value: any, type?: string) =>
  type === 'Binary' ? Buffer.from(value, 'base64') : typeof value === 'string' ? value : stringifyJson(value);

export const redis: Adapter<RedisFixture> = {
  name: 'Redis',
  driver: redisDriver,
  // Every Redis command of a read is short, so there is no long read to cancel.
  unsupportedFeatures: ['filter pushdown', 'paging pushdown', 'long reads'],
  samples: SAMPLES,
  async start() {
    const server = await startRedis();
    const proxy = await startProxy(server.url);
    const client = new Redis(`${server.url}/3`);
    const readRows = async (table: string) =>
      Promise.all(
        (await client.keys(`${table}:*`)).map(async (key): Promise<any> => {
          const fields = Object.entries(await client.hgetallBuffer(key)).map(([name, bytes]) => [
            name,
            bytes.toString('latin1'),
          ]);
          return { id: key.split(':')[1], ...Object.fromEntries(fields) };
        }),
      );
    return {
      async load(tables) {
        await client.flushall();
        for (const { name, columns, rows } of tables) {
          for (const row of rows) {
            const cells = columns.flatMap(({ name: field, type }) =>
              field in row ? [field, serializeCell(row[field], type)] : [],
            );
            await client.hset(`${name}:${serializeCell(row.id) as string}`, ...cells);
          }
        }
        return {
          redis: client,
          url: `${server.url}/3`,
          source: { connectionStringTemplate: proxy.toProxyUrl(`${server.url}/3`) },
          getCapabilityFields: ({ name, columns }) => ({ sourceName: `${name}:*`, columns }),
          dump: async (table) => (await readRows(table)).map(serializeSorted),
          readNumbers: async (table, column) =>
            (await readRows(table)).sort(compareById).map((row) => Number(row[column])),
          insertRow: (table, row) => client.hset(`${table}:${row.id as number}`, row),
          updateRow: (table, id, fields) => client.hset(`${table}:${id}`, fields),
          deleteRow: (table, id) => client.del(`${table}:${id}`),
          makeUnreachable: proxy.makeUnreachable,
        };
      },
      async destroy() {
        client.disconnect();
        await proxy.close();
        await server.destroy();
      },
    };
  },
};
