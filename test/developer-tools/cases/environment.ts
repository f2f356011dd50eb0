import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CLI_SCRIPT, runProcess } from '../../client/kiwi.ts';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { type Database, useStack } from '../../support/stack.ts';

export type Environment = ReturnType<typeof useEnvironment>;

export const ALLOW_TESTS = { options: { allowTests: true } };

const SCHEMA = `
  CREATE TABLE stock (sku text PRIMARY KEY, price numeric(10, 2) NOT NULL, quantity int NOT NULL);
  CREATE TABLE orders (id int PRIMARY KEY GENERATED ALWAYS AS IDENTITY, customer text NOT NULL, sku text NOT NULL,
    total numeric(10, 2) NOT NULL, status text NOT NULL DEFAULT 'new', charge_id text);
  CREATE TABLE accounts (note text, id bigint PRIMARY KEY, balance numeric NOT NULL, revision int NOT NULL DEFAULT 0);
  CREATE VIEW clock AS SELECT clock_timestamp() AS now;
  CREATE PROCEDURE hold(item text) LANGUAGE plpgsql
    AS 'BEGIN UPDATE stock SET quantity = quantity - 1 WHERE sku = item; INSERT INTO history.holds VALUES (item); END';
  CREATE PROCEDURE release(item text) LANGUAGE sql AS 'UPDATE stock SET quantity = quantity + 1 WHERE sku = item';`;

/** Starts a server with the sources `shop` and `payments`, which allow tests, and `service`, which does not. */
export function useEnvironment() {
  const stack = useStack();
  const environment = {
    stack,
    shop: undefined as unknown as Database,
    directory: '',
    testSaga: (test: object) => stack.api.requestOk('POST', '/api/saga-tests', test),
    getCliEnvironment: (key = ADMIN_KEY) => ({ KIWI_URL: stack.fabric.url, KIWI_API_KEY: key }),
    runCli: (args: string[], input?: string): ReturnType<typeof runProcess> =>
      runProcess(process.execPath, [CLI_SCRIPT, 'fabric', ...args], { env: environment.getCliEnvironment() }, input),
  };

  beforeAll(async () => {
    environment.directory = await mkdtemp(join(tmpdir(), 'kiwi-developer-tools-'));
    environment.shop = await stack.createDatabase(SCHEMA);
    await stack.api.addDatabase('shop', environment.shop.url, ALLOW_TESTS);
    await stack.api.addService('payments', stack.service.url, ALLOW_TESTS);
    for (const tableName of ['hold', 'release'])
      await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'shop', tableName, kind: 'SpWrite' });
    // This table is not registered, and has no key.
    await environment.shop.sql('CREATE SCHEMA history; CREATE TABLE history.holds (sku text)');
  });
  beforeEach(() =>
    environment.shop.sql(`TRUNCATE stock, orders, accounts, history.holds RESTART IDENTITY;
      INSERT INTO stock VALUES ('KIWI-BOX', 12.50, 100), ('KIWI-JAM', 4.25, 40);
      INSERT INTO accounts VALUES (E'a "b",\\nc', 9007199254740993, 100), ('', 2, 5)`),
  );
  afterAll(() => rm(environment.directory, { recursive: true, force: true }));
  return environment;
}
