import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer, request as sendRequest, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createFileDrivers } from '#drivers';
import { type JsonObject, stringifyJson } from '#json';
import { UploadDirectory } from '#storage/upload-paths';
import type { Api } from '../../support/api.ts';
import { type S3Server, startS3 } from '../../support/s3-server.ts';
import { SAMPLES } from '../fixtures.ts';
import type { Adapter } from '../adapter.ts';

const dataDir = join(tmpdir(), `kiwi-conformance-${crypto.randomUUID()}`);
const drivers = createFileDrivers({
  uploadDirectory: new UploadDirectory(dataDir),
  maxUnpackedBytes: 2 ** 30,
  conversionTimeoutMs: 60_000,
});
const getDriver = (subType: string) => drivers.find((driver) => driver.subType === subType)!;
const toJsonLines = (rows: readonly JsonObject[]) => rows.map(stringifyJson).join('\n');

/** Adds every column to the first row, because a file has only the columns that occur in its rows. */
const fillMissingColumns = (columns: readonly { name: string }[], [first, ...rest]: readonly JsonObject[]) =>
  first ? [{ ...Object.fromEntries(columns.map(({ name }) => [name, null])), ...first }, ...rest] : [];

export const createUploadAdapter = (getApi: () => Promise<Api>): Adapter => ({
  name: 'An upload',
  driver: getDriver('Json'),
  unsupportedFeatures: ['writes', 'paging pushdown', 'long reads', 'outages'],
  samples: SAMPLES,
  start: async () => ({
    async load([table]) {
      const contentBase64 = Buffer.from(toJsonLines(fillMissingColumns(table!.columns, table!.rows))).toString(
        'base64',
      );
      const { relativePath } = await (
        await getApi()
      ).requestOk('POST', '/api/files', { fileName: 'rows.jsonl', contentBase64 });
      return {
        source: { connectionStringTemplate: relativePath },
        getCapabilityFields: ({ columns }) => ({ columns }),
      };
    },
    destroy: async () => {},
  }),
});

/** Each table is a directory of two files. */
export const s3: Adapter = {
  name: 'S3',
  driver: getDriver('S3'),
  unsupportedFeatures: ['writes', 'paging pushdown'],
  samples: SAMPLES,
  async start() {
    const store = await startS3();
    const proxy = await startS3Proxy(store);
    return {
      async load(tables) {
        const prefix = crypto.randomUUID();
        for (const { name, columns, rows } of tables) {
          const [first, ...rest] = fillMissingColumns(columns, rows);
          const parts = { '1.jsonl': first ? toJsonLines([first]) : '[]', '2.jsonl': toJsonLines(rest) };
          await store.put(parts, `${prefix}/${name}/`);
        }
        return {
          source: { connectionStringTemplate: store.buildUrl(prefix, proxy.url) },
          getCapabilityFields: ({ columns }) => ({ columns }),
          isReading: async () => proxy.pendingResponses.size > 0,
          makeUnreachable: proxy.makeUnreachable,
        };
      },
      async destroy() {
        await Promise.all([proxy.makeUnreachable(), store.destroy(), rm(dataDir, { recursive: true, force: true })]);
      },
    };
  },
};

/** Starts a proxy for `store`. The first fetch of the table "slow" adds a file whose download never completes. */
async function startS3Proxy(store: S3Server) {
  const pendingResponses = new Set<ServerResponse>();
  const server = createServer((request, response) => {
    const { method, headers, url = '' } = request;
    if (url.includes('/slow/endless'))
      return void pendingResponses.add(response.on('close', () => pendingResponses.delete(response)));
    const [, slowPrefix] = /^\/[^/]+\/(.*\/slow\/)1/.exec(url) ?? [];
    void store.put(slowPrefix ? { 'endless.jsonl': '[]' } : {}, slowPrefix).then(() =>
      sendRequest(store.endpoint + url, { method, headers }, (upstreamResponse) =>
        upstreamResponse.pipe(response.writeHead(upstreamResponse.statusCode!, upstreamResponse.headers)),
      )
        .on('error', () => response.destroy())
        .end(),
    );
  });
  const listenOnPort = (port: number) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listenOnPort(0);
  const { port } = server.address() as AddressInfo;
  async function makeUnreachable() {
    server.close().closeAllConnections();
    await once(server, 'close');
    return () => listenOnPort(port);
  }
  return { url: `http://127.0.0.1:${port}`, pendingResponses, makeUnreachable };
}
