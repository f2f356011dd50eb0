import { dirname } from 'node:path';
import { pgVectorDriver } from '../../libs/drivers/sql/pgvector/driver.ts';
import { findProgram } from '../support/programs.ts';
import { postgres, startServer } from './postgres.ts';
import type { SqlAdapter } from './sql-adapter.ts';

const binDirectory = dirname(findProgram('pgvector', 'initdb'));

export const pgVector: SqlAdapter = {
  ...postgres,
  name: 'PgVector',
  driver: pgVectorDriver,
  start: () => startServer(binDirectory === '.' ? undefined : binDirectory),
};
