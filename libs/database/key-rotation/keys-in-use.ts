import type { EntityManager } from 'typeorm';
import { LOCK_CLASS, type SecretCipher, SettingError } from '#runtime';

// kiwi_secret_key_check holds a sample ciphertext for each key that a stored secret may be encrypted with.

const NODES_WITHOUT_KEY_SQL = `
  SELECT FROM kiwi_nodes JOIN pg_locks ON locktype = 'advisory' AND classid = ${LOCK_CLASS} AND objid = id
  WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND NOT is_dead AND secret_key <> $1 AND other_secret_key IS DISTINCT FROM $1`;

/**
 * Throws if this node cannot decrypt every stored secret, or if a running node could not decrypt this node's secrets.
 * Otherwise registers this node's key.
 */
export async function checkSecretKeys(manager: EntityManager, cipher: SecretCipher): Promise<void> {
  const samples = await loadKeySamples(manager);
  if (
    samples.some(
      (sample) => (cipher.tryDecryptWithOwnKey(sample) ?? cipher.other?.tryDecryptWithOwnKey(sample)) === undefined,
    )
  ) {
    throw new SettingError(
      samples.length > 1
        ? 'The secret key is being changed, so a node needs both keys: KIWI_SECRET_KEY and KIWI_OTHER_SECRET_KEY.'
        : "KIWI_SECRET_KEY is not the key that this database's secrets are encrypted with. Every node needs the same key. " +
            'If none was set, the key is in the file secret.key in the data directory of the node that started first.',
    );
  }
  if ((await manager.query<unknown[]>(NODES_WITHOUT_KEY_SQL, [cipher.fingerprint])).length > 0) {
    throw new SettingError(
      "A running node lacks this node's KIWI_SECRET_KEY. First set that key as KIWI_OTHER_SECRET_KEY on every node.",
    );
  }
  await registerKey(manager, cipher);
}

/** Records that the key of `cipher` is in use, and returns the samples of all other keys. */
export async function registerKey(manager: EntityManager, cipher: SecretCipher): Promise<string[]> {
  const samples = await loadKeySamples(manager);
  const otherKeySamples = samples.filter((sample) => cipher.tryDecryptWithOwnKey(sample) === undefined);
  if (otherKeySamples.length === samples.length) {
    await manager.query('INSERT INTO kiwi_secret_key_check VALUES ($1)', [cipher.encrypt('Kiwi Fabric')]);
  }
  return otherKeySamples;
}

export async function retireKeys(manager: EntityManager, samples: readonly string[]): Promise<void> {
  await manager.query('DELETE FROM kiwi_secret_key_check WHERE sealed = ANY ($1)', [samples]);
}

export async function isKeyUsedByAllNodes(manager: EntityManager, { fingerprint }: SecretCipher): Promise<boolean> {
  const nodesWithOtherKeySql = 'SELECT FROM kiwi_nodes WHERE NOT is_dead AND secret_key IS DISTINCT FROM $1';
  return (await manager.query<unknown[]>(nodesWithOtherKeySql, [fingerprint])).length === 0;
}

async function loadKeySamples(manager: EntityManager): Promise<string[]> {
  const rows = await manager.query<{ sealed: string }[]>('SELECT sealed FROM kiwi_secret_key_check');
  return rows.map(({ sealed }) => sealed);
}
