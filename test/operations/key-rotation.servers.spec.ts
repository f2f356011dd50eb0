import { SecretCipher } from '#runtime';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { SECRET_KEY as OLD_KEY } from '../support/fabric.ts';
import { dumpDatabase, runSql } from '../support/sql.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';

const NEW_KEY = 'the key that replaces it, which is long enough too';
const buildKeySettings = (encryptionKey: string, otherKey?: string) => ({
  KIWI_SECRET_KEY: encryptionKey,
  KIWI_OTHER_SECRET_KEY: otherKey,
});
const buildCallWithToken = (id: string) => buildCallStep(id, { actionHeaders: { 'x-token': `token of ${id}` } });

const cluster = useCluster();

/** Returns the plaintext of every value in the database, in any table, that `key` decrypts. */
async function listSecretsEncryptedWith(key: string) {
  const cipher = new SecretCipher(key);
  const candidates = (await dumpDatabase(cluster.getDatabaseUrl())).match(/[\w+/]{38,}=*/g)!;
  return candidates.flatMap((text) => cipher.tryDecryptWithOwnKey(text) ?? []);
}

it('re-encrypts every secret with a new key, while at least one node is always running', async () => {
  const { service } = cluster;
  const firstNode = await cluster.addNode();
  await firstNode.api.addService('service', service.url, { password: 'password-of-source' });
  await firstNode.api.requestOk('PUT', '/api/saga-definitions/defined', { steps: [buildCallWithToken('defined')] });
  const waitStep = { id: 'wait', operation: 'wait', signal: 'go', timeoutMs: 600_000 };
  await firstNode.api.submit({ sagaId: 'waiting', steps: chainSteps(waitStep, buildCallWithToken('waiting')) });
  // Adds the credentials of a storage that has no server, and enough saga logs for several pages of the rotation.
  await runSql(
    cluster.getDatabaseUrl(),
    `INSERT INTO kiwi_storages (id, areas, sealed_location) VALUES ('s3', '[]', '${new SecretCipher(OLD_KEY).encrypt('s3://a:b@c')}');
     INSERT INTO kiwi_saga_log SELECT gen_random_uuid(), 0, node, entry FROM kiwi_saga_log, generate_series(1, 2500) WHERE version = 0`,
  );
  const secrets = await listSecretsEncryptedWith(OLD_KEY);
  expect(secrets).toHaveLength(2505);
  await expect(cluster.addNode('all', buildKeySettings(NEW_KEY, OLD_KEY))).rejects.toThrow(
    'First set that key as KIWI_OTHER_SECRET_KEY',
  );

  const secondNode = await cluster.addNode('all', buildKeySettings(OLD_KEY, NEW_KEY));
  await firstNode.stop();
  await firstNode.start(buildKeySettings(NEW_KEY, OLD_KEY));

  await Promise.all([
    expect(cluster.addNode('all', buildKeySettings(NEW_KEY))).rejects.toThrow('needs both keys'),
    firstNode.api.requestOk('PUT', '/api/datasources/service', { description: 'Encrypted with the new key' }),
  ]);
  expect((await secondNode.api.run({ definition: 'defined' })).success).toBe(true);
  expect(firstNode.getOutput()).not.toContain('No stored secret needs');
  await secondNode.stop();
  await waitUntil(() => expect(firstNode.getOutput()).toContain('No stored secret needs KIWI_OTHER_SECRET_KEY'));

  expect(await listSecretsEncryptedWith(OLD_KEY)).toEqual([]);
  expect(new Set(await listSecretsEncryptedWith(NEW_KEY))).toEqual(new Set(secrets));
  await Promise.all([secondNode.start(buildKeySettings(NEW_KEY)), firstNode.stop()]);
  await secondNode.api.run({ definition: 'defined' });
  await secondNode.api.requestOk('POST', '/api/sagas/waiting/signals/go', {});
  await service.waitForCalls('/waiting');
  expect(service.calls.map(({ headers }) => [headers.authorization, headers['x-token']])).toEqual(
    ['defined', 'defined', 'waiting'].map((id) => ['Bearer password-of-source', `token of ${id}`]),
  );
});
