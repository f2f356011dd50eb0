import type { Driver } from '#connector';
import { mongoDriver } from './documents/mongo/driver.ts';
import { qdrantDriver } from './documents/qdrant/driver.ts';
import { redisDriver } from './documents/redis/driver.ts';
import { bullMqDriver } from './queue/bullmq/driver.ts';
import { rabbitMqDriver } from './queue/rabbitmq/driver.ts';
import { restDriver } from './rest/driver.ts';
import { soapDriver } from './soap/driver.ts';
import { mysqlDriver } from './sql/mysql/driver.ts';
import { pgVectorDriver } from './sql/pgvector/driver.ts';
import { postgresDriver } from './sql/postgres/driver.ts';
import { sqliteDriver } from './sql/sqlite/driver.ts';
import { sqlServerDriver } from './sql/sqlserver/driver.ts';

export { createFileDrivers } from './file/driver.ts';

export const DRIVERS: readonly Driver[] = [
  postgresDriver,
  mysqlDriver,
  sqliteDriver,
  sqlServerDriver,
  pgVectorDriver,
  qdrantDriver,
  mongoDriver,
  redisDriver,
  restDriver,
  soapDriver,
  bullMqDriver,
  rabbitMqDriver,
];
