import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { type PeriodicTask, Logger, startPeriodicTask, SecretCipher } from '#runtime';
import { isKeyUsedByAllNodes, registerKey, retireKeys } from './keys-in-use.ts';

/** A column that stores encrypted secrets. */
interface EncryptedColumn {
  readonly table: string;
  /** The primary key's columns. */
  readonly keyColumns: readonly string[];
  readonly column: string;
  /** The SQL expression for a row's ciphertext, if the ciphertext is only part of the column. */
  readonly ciphertextSql?: string;
}

type CiphertextRow = { readonly ctid: string; readonly ciphertext: string | null } & Record<string, unknown>;

const ENCRYPTED_COLUMNS: readonly EncryptedColumn[] = [
  { table: 'kiwi_data_sources', keyColumns: ['name'], column: 'sealed_config' },
  { table: 'kiwi_storages', keyColumns: ['id'], column: 'sealed_location' },
  { table: 'kiwi_saga_definitions', keyColumns: ['name', 'version'], column: 'sealed_headers' },
  {
    table: 'kiwi_saga_log',
    keyColumns: ['saga', 'version'],
    column: 'entry',
    ciphertextSql: `CASE version WHEN 0 THEN substring(entry FROM ',"sealedHeaders":"([^"]+)"}$') END`,
  },
];

const POLL_INTERVAL_MS = 1000;
const ROWS_PER_PAGE = 2000;

/**
 * Re-encrypts stored secrets from KIWI_OTHER_SECRET_KEY to KIWI_SECRET_KEY, once every node encrypts with the latter.
 * Any number of nodes may run the rotation concurrently.
 */
@Injectable()
export class KeyRotation implements OnApplicationBootstrap, OnModuleDestroy {
  private rotationTask?: PeriodicTask;
  private hasLoggedCompletion = false;

  constructor(
    private readonly database: DataSource,
    private readonly cipher: SecretCipher,
    private readonly logger: Logger,
  ) {}

  onApplicationBootstrap(): void {
    if (this.cipher.other)
      this.rotationTask = startPeriodicTask('Changing the secret key', POLL_INTERVAL_MS, this.logger, (signal) =>
        this.rotateSecrets(signal),
      );
  }

  async onModuleDestroy(): Promise<void> {
    await this.rotationTask?.stop();
  }

  private async rotateSecrets(signal: AbortSignal): Promise<void> {
    const { manager } = this.database;
    // Registered on every iteration, because other nodes may have retired this node's key while it was declared dead.
    const otherKeySamples = await registerKey(manager, this.cipher);
    if (otherKeySamples.length === 0) return this.logCompletion();
    this.hasLoggedCompletion = false;
    if (!(await isKeyUsedByAllNodes(manager, this.cipher))) return;
    let reencryptedCount = 0;
    for (const encryptedColumn of ENCRYPTED_COLUMNS)
      reencryptedCount += await this.reencryptColumn(encryptedColumn, signal);
    // Only a pass that finds no secrets proves that none was written with the other key during the previous pass.
    if (reencryptedCount === 0 && (await isKeyUsedByAllNodes(manager, this.cipher)))
      await retireKeys(manager, otherKeySamples);
  }

  private logCompletion(): void {
    if (!this.hasLoggedCompletion) this.logger.info('No stored secret needs KIWI_OTHER_SECRET_KEY');
    this.hasLoggedCompletion = true;
  }

  /** Re-encrypts the secrets in a column that are encrypted with the other key, and returns their count. */
  private async reencryptColumn(
    { table, keyColumns, column, ciphertextSql = column }: EncryptedColumn,
    signal: AbortSignal,
  ): Promise<number> {
    const columns = keyColumns.join(', ');
    const afterLastRowSql = `WHERE (${columns}) > (${keyColumns.map((_, index) => `$${index + 1}`).join(', ')})`;
    let reencryptedCount = 0;
    for (let lastRow: CiphertextRow | undefined; ;) {
      signal.throwIfAborted();
      const rows: CiphertextRow[] = await this.database.query(
        `SELECT ctid, ${ciphertextSql} AS ciphertext, ${columns} FROM ${table} ${lastRow ? afterLastRowSql : ''}
         ORDER BY ${columns} LIMIT ${ROWS_PER_PAGE}`,
        lastRow && keyColumns.map((name) => lastRow![name]),
      );
      const changes = rows.flatMap(({ ctid, ciphertext }) => {
        const secret = ciphertext === null ? undefined : this.cipher.other!.tryDecryptWithOwnKey(ciphertext);
        return secret === undefined
          ? []
          : [{ row_id: ctid, old_text: ciphertext, new_text: this.cipher.encrypt(secret) }];
      });
      if (changes.length > 0) {
        // A row that was updated concurrently no longer contains the old ciphertext, so it is left unchanged.
        await this.database.query(
          `UPDATE ${table} SET ${column} = replace(${column}, old_text, new_text)
           FROM json_to_recordset($1) AS change (row_id tid, old_text text, new_text text)
           WHERE ctid = row_id AND ctid = ANY ($2)`,
          [JSON.stringify(changes), changes.map((change) => change.row_id)],
        );
      }
      reencryptedCount += changes.length;
      if (rows.length < ROWS_PER_PAGE) return reencryptedCount;
      lastRow = rows.at(-1);
    }
  }
}
