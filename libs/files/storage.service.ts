import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Injectable } from '@nestjs/common';
import { hasScope, listChangedFields, type Principal } from '#auth';
import { FabricError } from '#errors';
import { SecretCipher } from '#runtime';
import { parseBucketAddress, Bucket, isS3Url, joinKeyWithinPrefix } from '#storage/s3';
import { assertEntityTagMatches, computeEntityTag, isSingleLineString } from '#http/server';
import { type AreaFile, openDirectoryAreaFile, openBucketAreaFile, joinPathWithinRoot } from './storage-area.ts';
import type { StorageEntity } from './entities.ts';
import { StorageRepository } from './storage.repository.ts';
import type { NewStorageDto, StorageChangeDto, StorageDto } from './storages.dto.ts';

/**
 * Manages the directories and buckets that API keys may upload from, with access per area. No response or error
 * contains a location.
 */
@Injectable()
export class StorageService {
  constructor(
    private readonly repository: StorageRepository,
    private readonly cipher: SecretCipher,
  ) {}

  async list(): Promise<StorageDto[]> {
    return (await this.repository.list()).map(toStorageDto);
  }

  async get(id: string): Promise<StorageDto> {
    return toStorageDto(await this.loadRow(id));
  }

  async create(body: NewStorageDto, caller: Principal): Promise<StorageDto> {
    const row = this.toStorageRow(await validateStorage(body));
    await this.repository.insert(row, caller);
    return toStorageDto(row);
  }

  /** Starts again if the storage changes meanwhile, so that it reverts no field that `change` omits. */
  async update(id: string, change: StorageChangeDto, caller: Principal, ifMatch?: string): Promise<StorageDto> {
    const storedRow = await this.loadRow(id);
    assertEntityTagMatches(ifMatch, toStorageDto(storedRow).etag, `storage "${id}"`);
    const { etag: _etag, ...fields } = change;
    const before = this.decryptRow(storedRow);
    const after = await validateStorage({ ...before, ...fields });
    const row = this.toStorageRow(after);
    if (row.id !== id) throw new FabricError('INVALID_FIELD', 'A storage cannot be renamed.', { pointer: '/id' });
    const changedFields = listChangedFields(before, { ...after, location: row.location ?? after.location });
    const isApplied = await this.repository.update(storedRow, row, changedFields, caller);
    return isApplied ? toStorageDto(row) : this.update(id, change, caller, ifMatch);
  }

  async delete(id: string, caller: Principal): Promise<void> {
    await this.repository.delete((await this.loadRow(id)).id, caller);
  }

  async openAreaFile(storageId: string, areaId: string, relativePath: string, caller: Principal): Promise<AreaFile> {
    const grant = `${storageId}/${areaId}`;
    if (!hasScope(caller, 'admin') && !caller.areas.includes(grant)) {
      throw new FabricError('AREA_NOT_ALLOWED', `The key "${caller.name}" may not read the area "${grant}".`, {
        pointer: '/areaId',
        hint: 'An admin can create a key that lists the area in "areas": POST /api/keys.',
      });
    }
    const { location, areas } = this.decryptRow(await this.loadRow(storageId));
    const area = areas.find(({ id }) => id === areaId);
    if (!area) throw new FabricError('NOT_FOUND', `There is no area "${grant}".`, { pointer: '/areaId' });
    if (!isS3Url(location)) return openDirectoryAreaFile(location, area.path, relativePath);
    return openBucketAreaFile(
      new Bucket(parseBucketAddress(location, ''), `The storage "${storageId}"`),
      area.path,
      relativePath,
    );
  }

  private async loadRow(id: string): Promise<StorageEntity> {
    const row = isSingleLineString(id, 100) ? await this.repository.findById(id) : null;
    if (!row) throw new FabricError('NOT_FOUND', `There is no storage "${id}".`);
    return row;
  }

  private decryptRow(row: StorageEntity): NewStorageDto {
    return { id: row.id, location: row.location ?? this.cipher.decrypt(row.encryptedLocation!), areas: row.areas };
  }

  private toStorageRow({ id, location, areas }: NewStorageDto): StorageEntity {
    return isS3Url(location)
      ? { id, areas, location: null, encryptedLocation: this.cipher.encrypt(location) }
      : { id, areas, location: resolve(location), encryptedLocation: null };
  }
}

async function validateStorage(storage: NewStorageDto): Promise<NewStorageDto> {
  const { location, areas } = storage;
  if (isS3Url(location)) {
    parseBucketAddress(location, '/location');
  } else if (!(await stat(location).catch(() => undefined))?.isDirectory()) {
    throw new FabricError(
      'INVALID_FIELD',
      'The location is neither a directory that the server can read nor an s3:// URL.',
      {
        pointer: '/location',
      },
    );
  }
  const seenAreaIds = new Set<string>();
  for (const [index, area] of areas.entries()) {
    (isS3Url(location) ? joinKeyWithinPrefix : joinPathWithinRoot)(location, area.path, `/areas/${index}/path`);
    if (seenAreaIds.has(area.id)) {
      throw new FabricError('INVALID_FIELD', `The area "${area.id}" is specified twice.`, {
        pointer: `/areas/${index}/id`,
      });
    }
    seenAreaIds.add(area.id);
  }
  return storage;
}

function toStorageDto({ id, location, encryptedLocation, areas }: StorageEntity): StorageDto {
  const areaFields = areas.flatMap((area) => [area.id, area.path]);
  return { id, areas, etag: computeEntityTag(location, encryptedLocation, ...areaFields) };
}
