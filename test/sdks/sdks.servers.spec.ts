import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ExactNumber, stringifyJson } from '#json';
import { ADMIN_KEY } from '../support/fabric.ts';
import { type Database, useStack } from '../support/stack.ts';
import { type Gateway, GATEWAY_FAULTS, startGateway } from './gateway.ts';
import { type Language, LANGUAGES, type SdkAdapter, type CallRequest, startAdapter } from './adapters.ts';
import { defineCatalogScenarios } from './catalog-scenarios.ts';
import { defineKeyScenarios } from './key-scenarios.ts';
import { defineRequestScenarios } from './request-scenarios.ts';
import { defineSagaScenarios } from './saga-scenarios.ts';
import { type Sdk, SHOP_SCHEMA } from './scenario-context.ts';
import { defineTransportScenarios } from './transport-scenarios.ts';
import { typescriptAdapter } from './typescript-adapter.ts';

const BUILD_TIMEOUT_MS = 300_000;
const TYPED_VALUES_SCHEMA = `CREATE TABLE typed_values (id bigint PRIMARY KEY, small bigint, amount numeric(38, 10), tiny numeric(20, 10),
  ratio float8, at timestamptz, day date, clock time, guid uuid, bytes bytea, note text)`;
/** The demo table that the README examples use. */
const STOCK_SCHEMA = `CREATE TABLE stock (sku text PRIMARY KEY, price numeric(10, 2), quantity integer);
  INSERT INTO stock VALUES ('KIWI-BOX', 12.50, 100), ('KIWI-JAM', 4.25, 40);`;

const stack = useStack();
const adapters = {} as Record<Language, Awaited<ReturnType<typeof startAdapter>>>;
let shop: Database;
let gateway: Gateway;
let tempDirectory: string;

beforeAll(async () => {
  tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-sdks-'));
  gateway = await startGateway(stack.fabric.url);
  shop = await stack.createDatabase(SHOP_SCHEMA + STOCK_SCHEMA + TYPED_VALUES_SCHEMA);
  await stack.api.addDatabase('shop', shop.url, { options: { allowTests: true } });
  await Promise.all(
    LANGUAGES.map(
      async (language) => (adapters[language] = await startAdapter(language, await mkdtemp(`${tempDirectory}/`))),
    ),
  );
}, BUILD_TIMEOUT_MS);

afterAll(async () => {
  await Promise.all([gateway.close(), ...Object.values(adapters).map((adapter) => adapter.stop())]);
  await rm(tempDirectory, { recursive: true, force: true });
});

function createSdk(adapter: SdkAdapter, settings: Partial<CallRequest> = {}): Sdk {
  const sendCall = (call: string, args: unknown[]) =>
    adapter.send({ url: stack.fabric.url, key: ADMIN_KEY, retries: 2, timeoutSeconds: 60, ...settings, call, args });
  return {
    async call(name, ...args) {
      const { value, error } = await sendCall(name, args);
      if (error) throw new Error(error.debugOutput);
      return value;
    },
    async callExpectingError(name, ...args) {
      const { value, error } = await sendCall(name, args);
      if (!error) throw new Error(`${name} was expected to fail, but returned ${stringifyJson(value)}.`);
      expect(error.debugOutput).not.toContain(ADMIN_KEY);
      return error;
    },
    with: (overrides) => createSdk(adapter, { ...settings, ...overrides }),
  };
}

describe.each(['TypeScript', ...LANGUAGES] as const)('the %s SDK', (language) => {
  const namePrefix = language.replace('#', 'sharp');
  const getAdapter = () => (language === 'TypeScript' ? typescriptAdapter : adapters[language]);
  const getContext = () => ({ sdk: createSdk(getAdapter()), namePrefix, stack, shop, gateway, tempDirectory });
  defineRequestScenarios(getContext);
  defineSagaScenarios(getContext);
  defineCatalogScenarios(getContext);
  defineKeyScenarios(getContext);
  defineTransportScenarios(getContext);
});

describe.each(LANGUAGES)('in %s', (language) => {
  it("the README's example runs", async () => {
    await shop.sql("UPDATE stock SET price = 4.25 WHERE sku = 'KIWI-JAM'");

    expect(await adapters[language].runExample(stack.fabric.url, ADMIN_KEY)).toMatch(
      /^2 rows in [\d.]+ ms\n.*KIWI-JAM\W+4\.25\nsucceeded\n$/s,
    );
    expect(await shop.sql("SELECT price::text FROM stock WHERE sku = 'KIWI-JAM'")).toEqual([{ price: '4.99' }]);
  });

  it('values of native types round-trip unchanged', async () => {
    await shop.sql('TRUNCATE typed_values');

    expect(await createSdk(adapters[language]).call('roundTrip', 'typed_values')).toEqual([]);
    expect(
      await shop.sql(`SELECT tiny::text, (at AT TIME ZONE 'UTC')::text AS at, bytes::text FROM typed_values`),
    ).toEqual([{ tiny: '0.0000000001', at: '2030-01-31 09:00:00.123456', bytes: '\\x00ff' }]);
  });

  it('an upload whose stream fails stores nothing', async () => {
    const error = await createSdk(adapters[language]).callExpectingError(
      'files.uploadFailingStream',
      'a\n1\n',
      'broken.csv',
    );

    expect(error.debugOutput).toContain('Simulated read failure.');
    expect((await stack.api.get('/api/files')).text).not.toContain('broken.csv');
  });

  it("another service's JSON is not parsed as a result", async () => {
    const sdk = createSdk(adapters[language], { url: stack.service.url });

    expect((await sdk.callExpectingError('query', 'SELECT 1')).kind).toBe('Transport');
    expect((await sdk.callExpectingError('sagas.run', { steps: [] })).kind).toBe('Transport');
  });

  it('an id of ".." is sent as a path segment, not resolved', async () => {
    const error = await createSdk(adapters[language]).callExpectingError('sagas.get', '..');

    expect(error).toMatchObject({ kind: 'NotFound', detail: expect.stringContaining('saga ".."') });
  });

  it('a request that times out is not retried', async () => {
    gateway.injectFaults(GATEWAY_FAULTS.neverRespond);

    const error = await createSdk(adapters[language], { url: gateway.url, timeoutSeconds: 1 }).callExpectingError(
      'query',
      'SELECT 1',
    );

    expect(error.kind).toBe('Transport');
    expect(gateway.requests.length).toBeLessThan(2);
  });
});

it('a DataFrame preserves a 19-digit id in a column with a NULL, and its values can be sent as parameters', async () => {
  const id = new ExactNumber('9223372036854775783');
  const sql = `SELECT CAST(n AS bigint) AS id FROM (VALUES (${id.text}), (NULL)) v(n)`;

  const frames = await createSdk(adapters.Python).call('readDataFrames', sql);

  expect(frames).toEqual({ arrow: [id, null], pandas: [id], polars: [id, null], metadata: null, matchCount: 1 });
});

it('a 32-bit float gains no digits in Python, whether it is read or sent', async () => {
  const { rows, requestId } = await createSdk(adapters.Python).call('sendFloat32');

  expect(rows).toEqual([{ n: 0.1 }]);
  const { parameters } = await stack.api.requestOk('GET', `/api/query-log/${requestId}`);
  expect(parameters).toEqual({ pandas: [0.1], polars: [0.1], scalar: 0.1 });
});

it('pandas.NaT is rejected as a parameter, not sent as text', async () => {
  expect((await createSdk(adapters.Python).callExpectingError('sendNaT')).debugOutput).toContain(
    'NaTType cannot be sent',
  );
});

it("a number is never rounded to fit C#'s decimal", async () => {
  const sdk = createSdk(adapters['C#']);

  expect(await sdk.call('queryDecimals', 'SELECT CAST(1.5 AS decimal(38, 35)) AS n')).toEqual([{ n: 1.5 }]);
  expect((await sdk.callExpectingError('queryDecimals', `SELECT 1.${'3'.repeat(35)} AS n`)).kind).toBe('Overflow');
});
