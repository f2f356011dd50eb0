import { DuckDBInstance } from '@duckdb/node-api';
import { EngineError } from './errors.ts';

it.each(['run', 'stream'] as const)('reports a DuckDB parser error as UNSUPPORTED, on %s', async (method) => {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();

  const error = await connection[method]('SELECT (').catch((cause: unknown) => EngineError.from(cause));
  connection.closeSync();
  instance.closeSync();

  expect((error as EngineError).toFabricError()).toMatchObject({ code: 'UNSUPPORTED' });
});
