import { request } from 'undici';
import { KiwiFabricClient } from '#client';
import { runProcess, CLI_SCRIPT } from '../../client/kiwi.ts';
import { ADMIN_KEY, startFabric } from '../../support/fabric.ts';
import { startModel } from '../../support/model.ts';
import { runSql } from '../../support/sql.ts';
import { startSagaEnvironment } from '../saga-environment.ts';

export type InterfaceEnvironment = Awaited<ReturnType<typeof startInterfaceEnvironment>>;

/**
 * Starts the built server on PostgreSQL and Redis, with the shop database and the service of a `SagaEnvironment`
 * registered. Changes the working directory to the directory of that environment.
 */
export async function startInterfaceEnvironment() {
  const [sagaEnvironment, model] = await Promise.all([startSagaEnvironment(), startModel()]);
  const fabric = await startFabric({
    DATABASE_URL: sagaEnvironment.stateUrl,
    REDIS_URL: sagaEnvironment.redis.url,
    ...model.settings,
  });
  await fabric.api.addService('service', sagaEnvironment.serviceUrl);
  await fabric.api.addDatabase('shop', sagaEnvironment.shopUrl);
  process.chdir(sagaEnvironment.directory);
  const fixturesByKey = new Map<string, Promise<unknown>>();
  const disposables = new AsyncDisposableStack();
  let nameCounter = 0;

  async function sendRequest(route: string, body?: unknown, extraHeaders: object = {}) {
    const [method, path] = route.split(' ');
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json', ...extraHeaders };
    const response = await request(fabric.url + path, { method, headers, body: JSON.stringify(body) });
    if (response.statusCode >= 300)
      throw new Error(`${route} returned status ${response.statusCode}: ${await response.body.text()}`);
    return response.body;
  }

  // Calls `createFixture` on the first use of `key`, and returns the cached result afterwards.
  function ensureFixture<Fixture>(key: string, createFixture: () => Promise<Fixture>) {
    if (!fixturesByKey.has(key)) fixturesByKey.set(key, createFixture());
    return fixturesByKey.get(key) as Promise<Fixture>;
  }

  /** Creates the fixtures `${kind}_0` to `${kind}_${count - 1}` that do not exist yet. */
  async function ensureFixtures(
    kind: string,
    count: number,
    createFixture: (name: string, index: number) => Promise<unknown>,
  ) {
    for (let index = 0; index < count; index++)
      await ensureFixture(`${kind}_${index}`, () => createFixture(`${kind}_${index}`, index));
  }

  return {
    url: fabric.url,
    sagaEnvironment,
    model,
    client: new KiwiFabricClient(fabric.url, ADMIN_KEY),
    sendRequest,
    requestJson: async (...args: Parameters<typeof sendRequest>): Promise<any> => (await sendRequest(...args)).json(),
    async runCli(commandLine: string) {
      const env = { KIWI_URL: fabric.url, KIWI_API_KEY: ADMIN_KEY };
      const { code, stdout, stderr } = await runProcess(
        process.execPath,
        [CLI_SCRIPT, 'fabric', ...commandLine.split(' ')],
        {
          env,
        },
      );
      // Other non-zero exit codes report the status of a saga, and are not errors.
      if (code === 1 || code === 2) throw new Error(`kiwi fabric ${commandLine}: ${stderr}`);
      return stdout;
    },
    runShopSql: (sql: string) => runSql(sagaEnvironment.shopUrl, sql),
    generateName: () => `new_${++nameCounter}`,
    ensureFixture,
    ensureFixtures,
    disposables,
    async destroy() {
      await disposables.disposeAsync();
      await Promise.all([fabric.destroy(), model.close()]);
      await sagaEnvironment.destroy();
    },
  };
}
