import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { type Principal, recordAuditEntry } from '#auth';
import { assertNameAvailable } from '#http/server';
import { StorageEntity } from './entities.ts';

/** Reads and writes the table `kiwi_storages`. */
@Injectable()
export class StorageRepository {
  constructor(private readonly database: DataSource) {}

  list(): Promise<StorageEntity[]> {
    return this.database.manager.find(StorageEntity, { order: { id: 'ASC' } });
  }

  findById(id: string): Promise<StorageEntity | null> {
    return this.database.manager.findOneBy(StorageEntity, { id });
  }

  /** Throws `NAME_TAKEN` if a storage has the id of `row` in any letter case. */
  async insert(row: StorageEntity, caller: Principal): Promise<void> {
    await this.database.transaction(async (manager) => {
      // The primary key does not stop concurrent requests whose ids differ only in letter case.
      await manager.query('LOCK TABLE kiwi_storages IN SHARE ROW EXCLUSIVE MODE');
      const ids = (await manager.find(StorageEntity, { select: { id: true } })).map(({ id }) => id);
      assertNameAvailable('storage', row.id, ids, '/id');
      await manager.insert(StorageEntity, row);
      await recordAuditEntry(manager, caller, { action: 'storage_created', target: row.id });
    });
  }

  /** Replaces the stored row with `row`. Returns false, and changes nothing, unless the stored row equals `expectedRow`. */
  update(
    expectedRow: StorageEntity,
    row: StorageEntity,
    changedFields: readonly string[],
    caller: Principal,
  ): Promise<boolean> {
    const where = { id: row.id };
    return this.database.transaction(async (manager) => {
      const storedRow = await manager.findOne(StorageEntity, { where, lock: { mode: 'pessimistic_write' } });
      if (!isDeepStrictEqual(storedRow, expectedRow)) return false;
      await manager.update(StorageEntity, where, row);
      await recordAuditEntry(manager, caller, { action: 'storage_updated', target: row.id, changedFields });
      return true;
    });
  }

  async delete(id: string, caller: Principal): Promise<void> {
    await this.database.transaction(async (manager) => {
      const { affected } = await manager.delete(StorageEntity, { id });
      if (affected) await recordAuditEntry(manager, caller, { action: 'storage_deleted', target: id });
    });
  }
}
