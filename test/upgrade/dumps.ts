// Writes the state of an environment to text files, and loads those files into an empty environment.
import { execFileSync } from 'node:child_process';
import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { BSON } from 'mongodb';
import mysql from 'mysql2/promise';
import { SECRET_KEY } from '../support/fabric.ts';
import { findProgram } from '../support/programs.ts';
import { runSql } from '../support/sql.ts';
import { type Environment, SOURCE_USER } from './environment.ts';

const FIXTURE_DIRECTORY = fileURLToPath(new URL('format-1', import.meta.url));
const QDRANT_VECTORS = { size: 2, distance: 'Dot' };

export const readFixture = (name: string) => readFileSync(join(FIXTURE_DIRECTORY, name), 'utf8');
export const readJsonFixture = (name: string) => JSON.parse(readFixture(name));
const writeFixture = (name: string, text: string) => writeFileSync(join(FIXTURE_DIRECTORY, name), text);
export const writeJsonFixture = (name: string, value: unknown) =>
  writeFixture(name, `${JSON.stringify(value, null, 1)}\n`);
const runProgram = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: 'utf8' });

export async function writeDumps(environment: Environment, dataDirectory: string) {
  const { adminUrls, sourceUrls, mongoDatabase, restTables, queueUrl } = environment;
  writeFixture('store.sql', dumpPostgres('pg_dump', adminUrls.store));
  writeFixture('postgres.sql', dumpPostgres('pg_dump', adminUrls.postgres));
  writeFixture('pgvector.sql', dumpPostgres(findProgram('pgvector', 'pg_dump'), adminUrls.pgvector));
  const { port, username, password } = new URL(adminUrls.mariadb);
  const login = ['--no-defaults', '--host=127.0.0.1', `--port=${port}`, `--user=${username}`, `--password=${password}`];
  writeFixture(
    'mariadb.sql',
    runProgram('mariadb-dump', ...login, '--compact', '--hex-blob', '--skip-extended-insert', 'shop'),
  );
  writeFixture('sqlite.sql', runProgram('sqlite3', sourceUrls.sqlite, '.dump'));

  const collections: Record<string, unknown> = {};
  for (const collection of await mongoDatabase.collections()) {
    const documents = await collection.find({}, { promoteValues: false }).toArray();
    collections[collection.collectionName] = BSON.EJSON.serialize(documents, { relaxed: false });
  }
  writeJsonFixture('mongo.json', collections);
  writeJsonFixture('redis.json', await dumpRedis(sourceUrls.redis));
  writeJsonFixture('queue.json', await dumpRedis(queueUrl));
  writeJsonFixture('rest.json', Object.fromEntries(restTables));
  const scroll = { limit: 100, with_payload: true, with_vector: true };
  writeJsonFixture('qdrant.json', (await callQdrant(environment, 'POST', '/points/scroll', scroll)).points);

  const paths = readdirSync(dataDirectory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  const files = paths.map((path) => [relative(dataDirectory, path), readFileSync(path, 'base64')]);
  writeJsonFixture('data-directory.json', Object.fromEntries(files));
}

export async function loadDumps(environment: Environment, dataDirectory: string) {
  const { adminUrls, sourceUrls, mongoDatabase, restTables, queueUrl } = environment;
  await Promise.all([
    runSql(adminUrls.store, replaceEncryptedUrls(readFixture('store.sql'), sourceUrls)),
    loadPostgres(adminUrls.postgres, readFixture('postgres.sql')),
    loadPostgres(adminUrls.pgvector, readFixture('pgvector.sql')),
    loadMariaDb(adminUrls.mariadb, readFixture('mariadb.sql')),
    loadRedis(sourceUrls.redis, readJsonFixture('redis.json')),
    loadRedis(queueUrl, readJsonFixture('queue.json')),
    loadQdrant(environment, readJsonFixture('qdrant.json')),
  ]);
  loadSqlite(sourceUrls.sqlite, readFixture('sqlite.sql'));
  for (const [name, documents] of Object.entries<any>(readJsonFixture('mongo.json')))
    await mongoDatabase.collection(name).insertMany(BSON.EJSON.deserialize(documents, { relaxed: false }));
  for (const [name, rows] of Object.entries<any>(readJsonFixture('rest.json'))) restTables.set(name, rows);
  for (const [name, content] of Object.entries<string>(readJsonFixture('data-directory.json'))) {
    mkdirSync(dirname(join(dataDirectory, name)), { recursive: true });
    writeFileSync(join(dataDirectory, name), content, 'base64');
  }
}

/** Runs `sql` as the administrator, who then owns the tables, and grants `SOURCE_USER` access to their rows. */
export async function loadPostgres(url: string, sql: string) {
  const { username, password } = SOURCE_USER;
  await runSql(
    url,
    `${sql}; CREATE USER ${username} PASSWORD '${password}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
     GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ${username}`,
  );
}

/** The MariaDB counterpart of `loadPostgres`. */
export async function loadMariaDb(url: string, sql: string) {
  const user = `${SOURCE_USER.username}@'127.0.0.1'`;
  const client = await mysql.createConnection({ uri: url, multipleStatements: true, charset: 'utf8mb4' });
  await client.query(`SET foreign_key_checks = 0; ${sql}`);
  await client.query(`CREATE USER ${user} IDENTIFIED BY '${SOURCE_USER.password}';
    GRANT SELECT, INSERT, UPDATE, DELETE ON shop.* TO ${user}`);
  await client.end();
}

export function loadSqlite(path: string, sql: string) {
  using database = new DatabaseSync(path);
  database.exec(sql);
}

export async function loadQdrant(environment: Environment, points: object[]) {
  await callQdrant(environment, 'PUT', '', { vectors: QDRANT_VECTORS });
  await callQdrant(environment, 'POST', '/points/batch', { operations: [{ upsert: { points } }] });
}

export async function loadRedis(url: string, commands: string[][]) {
  const redis = new Redis(url);
  for (const [name, ...args] of commands) await redis.call(name!, ...args);
  await redis.quit();
}

function dumpPostgres(program: string, url: string) {
  const lines = runProgram(program, '--inserts', '--no-owner', '--no-privileges', '--no-comments', url).split('\n');
  // Omits comments, psql's meta-commands, and settings that only some server versions have.
  return `${lines.filter((line) => !/^(?:--|\\|SET (?!check_function_bodies)|$)/.test(line)).join('\n')}\n`;
}

/** Returns the commands that recreate the keys. Keys that expire, BullMQ's event streams and ended jobs are omitted. */
async function dumpRedis(url: string) {
  const redis = new Redis(url);
  const commands: string[][] = [];
  for (const key of (await redis.keys('*')).sort()) {
    if ((await redis.ttl(key)) >= 0 || /:(?:completed|failed)$/.test(key)) continue;
    const type = await redis.type(key);
    if (type === 'string') commands.push(['SET', key, (await redis.get(key))!]);
    if (type === 'list') commands.push(['RPUSH', key, ...(await redis.lrange(key, 0, -1))]);
    if (type === 'set') commands.push(['SADD', key, ...(await redis.smembers(key))]);
    if (type === 'zset')
      commands.push(['ZADD', key, ...(await redis.zrange(key, 0, -1, 'WITHSCORES')).flat().reverse()]);
    if (type === 'hash' && !(await redis.hexists(key, 'finishedOn')))
      commands.push(['HSET', key, ...Object.entries(await redis.hgetall(key)).flat()]);
  }
  await redis.quit();
  return commands;
}

async function callQdrant({ sourceUrls }: Environment, method: string, path: string, body: object) {
  const response = await fetch(`${sourceUrls.qdrant}/collections/items${path}`, { method, body: JSON.stringify(body) });
  return ((await response.json()) as any).result;
}

/**
 * Replaces the recorded server addresses inside the encrypted values of `dump` with `currentUrls`. It implements the
 * cipher of format 1 itself, so that a change to the product's cipher fails the test.
 */
function replaceEncryptedUrls(dump: string, currentUrls: Record<string, string>) {
  const key = scryptSync(SECRET_KEY, 'kiwi-fabric secrets', 32);
  const recordedUrls = Object.entries<string>(readJsonFixture('source-urls.json'));
  const replacements = new Map(recordedUrls.map(([name, url]) => [url, currentUrls[name.split('_')[0]!] ?? url]));
  const urlPattern = new RegExp([...replacements.keys()].map((url) => RegExp.escape(url)).join('|'), 'g');
  return dump.replaceAll(/(?<=['"])[A-Za-z\d+/]{40,}={0,2}(?=['"])/g, (candidate) => {
    const bytes = Buffer.from(candidate, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, 12)).setAuthTag(bytes.subarray(-16));
    const plaintext = decipher.update(bytes.subarray(12, -16)).toString();
    try {
      decipher.final();
    } catch {
      // A hash or a binary value, not a ciphertext.
      return candidate;
    }
    const iv = randomBytes(12);
    const cipher = createCipheriv('aes-256-gcm', key, iv);
    const ciphertext = cipher.update(plaintext.replaceAll(urlPattern, (url) => replacements.get(url)!));
    return Buffer.concat([iv, ciphertext, cipher.final(), cipher.getAuthTag()]).toString('base64');
  });
}
