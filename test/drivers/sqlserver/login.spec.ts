import { parseSqlServerConfig } from '../../../libs/drivers/sql/sqlserver/config.ts';
import { sqlServerDriver } from '../../../libs/drivers/sql/sqlserver/driver.ts';
import { startTdsServer } from './tds-server.ts';

/** The offset of TypeFlags in a LOGIN7 message, and its bit fReadOnlyIntent. */
const [TYPE_FLAGS_OFFSET, READ_ONLY_INTENT] = [26, 0x20];

const buildSource = (settings: string, port = '1433') => ({
  name: 'shop',
  connectionStringTemplate: `Server=127.0.0.1,${port};Database=shop;User Id=kiwi;Password=pencil;${settings}`,
  options: {},
});

/** Connects to a server that does not support TLS, and returns what it received. */
async function recordLogin(settings: string) {
  const server = await startTdsServer(() => Buffer.alloc(0));
  const source = buildSource(settings, new URL(server.url).port);
  const connector = await sqlServerDriver.open(source, { concurrency: 1, maxUndoRows: 1 });
  await connector.testConnection().catch(() => {});
  await connector.close();
  await server.close();
  return server;
}

it.each([
  ['Encrypt=False', ['on', 'unsupported'], 1],
  ['Encrypt=True', ['on'], 0],
  ['sslmode=disable', ['unsupported'], 1],
])('with %s, requests encryption as %j and sends %i plaintext logins', async (settings, expectedModes, loginCount) => {
  const { requestedEncryption, logins } = await recordLogin(settings);

  expect(requestedEncryption).toEqual(expectedModes);
  expect(logins).toHaveLength(loginCount);
});

it('does not verify the certificate under Encrypt=False', () => {
  expect(parseSqlServerConfig(buildSource('Encrypt=False')).client.options).toMatchObject({
    encrypt: true,
    trustServerCertificate: true,
  });
});

it.each([
  ['ReadOnly', READ_ONLY_INTENT],
  ['ReadWrite', 0],
])("accepts the settings of Microsoft's client, and sends ApplicationIntent=%s", async (intent, expectedFlag) => {
  const settings = `Encrypt=False;ApplicationIntent=${intent};ConnectRetryCount=3;Authentication=Sql Password`;

  const { logins } = await recordLogin(settings);

  expect(logins[0]![TYPE_FLAGS_OFFSET]! & READ_ONLY_INTENT).toBe(expectedFlag);
});

it.each([
  ['Authentication=Active Directory Default', /Authentication other than Sql Password/],
  ['ApplicationIntent=Read', /ApplicationIntent other than/],
  ['sslmode=require', /sslmode other than disable/],
])('rejects %s', (settings, message) => {
  expect(() => parseSqlServerConfig(buildSource(settings))).toThrow(message);
});
