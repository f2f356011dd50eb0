import { Injectable } from '@nestjs/common';
import { DataSource, type EntityManager } from 'typeorm';
import { v7 as uuid, validate as isUuid } from 'uuid';
import { canUseSource, getOwningTeam, getTeamFilter, type Principal, RedactableError, recordAuditEntry } from '#auth';
import { Catalog, type CatalogEdit, type Source } from '#catalog';
import { FabricError } from '#errors';
import { createUploadNotFoundError, formatUploadPath, parseUploadPath } from '#storage/upload-paths';
import { FileContentStore, type ContentWriter } from './file-content-store.ts';
import { FileEntity, FileUseEntity } from './entities.ts';
import type { FileInfo } from './file-info.ts';
import type { FileDto } from './files.dto.ts';

/** Adds, lists and removes uploads. An upload exists once its row does. */
@Injectable()
export class FileService {
  constructor(
    private readonly database: DataSource,
    private readonly contentStore: FileContentStore,
    private readonly catalog: Catalog,
  ) {}

  async list(caller: Principal): Promise<FileDto[]> {
    return (await this.database.manager.find(FileEntity, { where: getTeamFilter(caller), order: { id: 'ASC' } })).map(
      toFileDto,
    );
  }

  async get(id: string, caller: Principal): Promise<FileDto> {
    const row = isUuid(id) ? await this.database.manager.findOneBy(FileEntity, { id, ...getTeamFilter(caller) }) : null;
    if (!row) throw new FabricError('NOT_FOUND', `No file has the id "${id}".`, { hint: 'GET /api/files lists them.' });
    return toFileDto(row);
  }

  async add(caller: Principal, receiveContent: (save: ContentWriter) => Promise<FileInfo>): Promise<FileDto> {
    const id = uuid();
    try {
      const fileInfo = await receiveContent((bytes) => this.contentStore.write(id, bytes));
      const { row, edit } = prepareFileInsert(id, fileInfo, await this.contentStore.persist(id), caller);
      await this.database.transaction(edit);
      return toFileDto(row);
    } finally {
      await this.contentStore.reconcile(id);
    }
  }

  async delete(id: string, caller: Principal): Promise<FileDto> {
    const file = await this.get(id, caller);
    try {
      // Runs as a catalog change, which serializes it with the registration of sources.
      await this.catalog.applyChange(async (manager) => {
        const fileUse = await manager.findOneBy(FileUseEntity, { fileId: file.fileId });
        if (fileUse) {
          const { dataSourceName } = fileUse;
          const detailStart = `"${file.originalName}" cannot be deleted: it is used by`;
          throw new RedactableError(
            'IN_USE',
            `${detailStart} the data source "${dataSourceName}".`,
            `${detailStart} a data source.`,
            (principal) => canUseSource(principal, dataSourceName),
            'Delete that source and its capabilities first, as "kiwi fabric file remove --with-tables" does.',
          );
        }
        await manager.delete(FileEntity, { id: file.fileId });
        await recordAuditEntry(manager, caller, {
          action: 'file_deleted',
          target: file.fileId,
          details: { name: file.originalName },
        });
        await this.contentStore.moveToPending(file.fileId);
      });
    } finally {
      await this.contentStore.reconcile(file.fileId);
    }
    return file;
  }
}

/** Returns the row of a new upload, and the edit that inserts it. */
export function prepareFileInsert(
  id: string,
  fileInfo: FileInfo,
  sizeBytes: number,
  caller: Principal,
): { row: FileEntity; edit: CatalogEdit } {
  const row = { id, team: getOwningTeam(caller), ...fileInfo, sizeBytes, uploadedAt: new Date() };
  const edit: CatalogEdit = async (manager) => {
    await manager.insert(FileEntity, row);
    await recordAuditEntry(manager, caller, {
      action: 'file_uploaded',
      target: id,
      details: { name: row.originalName },
    });
  };
  return { row, edit };
}

/** The `SourceHook` that records which upload a `File` source reads, so that the upload cannot be deleted. */
export async function recordFileUse({ name, row, config }: Source, manager: EntityManager): Promise<void> {
  await manager.delete(FileUseEntity, { dataSourceName: name });
  if (row.type !== 'File') return;
  const upload = parseUploadPath(config.connectionStringTemplate);
  if (!(await manager.existsBy(FileEntity, { ...upload }))) throw createUploadNotFoundError();
  await manager.insert(FileUseEntity, { dataSourceName: name, fileId: upload.id });
}

/** The `SourceAccessCheck` that keeps a key from registering the upload of another team as a source. */
export async function assertUploadVisible(template: string, caller: Principal, manager: EntityManager): Promise<void> {
  if (!(await manager.existsBy(FileEntity, { ...parseUploadPath(template), ...getTeamFilter(caller) })))
    throw createUploadNotFoundError();
}

function toFileDto(row: FileEntity): FileDto {
  const { id, originalName, sizeBytes, format, uploadedAt } = row;
  return { fileId: id, originalName, relativePath: formatUploadPath(row), sizeBytes, format, uploadedAt };
}
