import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { v7 as uuid } from 'uuid';
import type { Principal } from '#auth';
import type { CatalogEdit } from '#catalog';
import { formatUploadPath, parseUploadPath } from '#storage/upload-paths';
import { FileEntity, FileUseEntity } from './entities.ts';
import { FileContentStore } from './file-content-store.ts';
import { FileService, prepareFileInsert } from './file.service.ts';
import { UploadService } from './upload.service.ts';

/** Disposing of it deletes its content, unless the upload exists by then. */
export interface StagedUpload extends AsyncDisposable {
  readonly id: string;
  readonly relativePath: string;
  /** Creates the upload. Absent if it exists. */
  readonly edit?: CatalogEdit;
}

/** Lets a source read the content of an upload before the transaction that creates both. */
@Injectable()
export class StagedUploadService {
  constructor(
    private readonly files: FileService,
    private readonly uploads: UploadService,
    private readonly contentStore: FileContentStore,
    private readonly database: DataSource,
  ) {}

  /** `body` is that of an upload in base64. Returns the upload at `currentPath` if it has the same name and content. */
  async stageUpload(body: object, currentPath: string | undefined, caller: Principal): Promise<StagedUpload> {
    let content = Buffer.alloc(0);
    const fileInfo = await this.uploads.receive(body, caller, async (bytes) => {
      content = Buffer.concat(await Array.fromAsync(bytes));
    });
    if (currentPath !== undefined) {
      const { id } = parseUploadPath(currentPath);
      const isSameName = formatUploadPath({ id, ...fileInfo }) === currentPath;
      if (isSameName && (await this.readUpload(currentPath, content.length))?.content.equals(content))
        return { id, relativePath: currentPath, [Symbol.asyncDispose]: async () => {} };
    }
    const id = uuid();
    const reconcileContent = (): Promise<void> => this.contentStore.reconcile(id);
    try {
      await this.contentStore.write(id, [content]);
      const { edit } = prepareFileInsert(id, fileInfo, await this.contentStore.persist(id), caller);
      await this.contentStore.exposePending(id);
      return { id, relativePath: formatUploadPath({ id, ...fileInfo }), edit, [Symbol.asyncDispose]: reconcileContent };
    } catch (error) {
      await reconcileContent();
      throw error;
    }
  }

  /** Returns undefined if the upload is larger than `maxBytes`, or this node cannot find its content. */
  async readUpload(relativePath: string, maxBytes: number): Promise<{ name: string; content: Buffer } | undefined> {
    const row = await this.database.manager.findOneBy(FileEntity, { id: parseUploadPath(relativePath).id });
    const content = row && row.sizeBytes <= maxBytes ? await this.contentStore.read(row.id) : undefined;
    return content && { name: row!.originalName, content };
  }

  /** Deletes those of the uploads `ids` that no source reads. */
  async deleteUnused(ids: readonly string[], caller: Principal): Promise<void> {
    for (const id of ids)
      if (!(await this.database.manager.existsBy(FileUseEntity, { fileId: id }))) await this.files.delete(id, caller);
  }
}
