import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Catalog } from '#catalog';
import { StagedUploadService } from '#files';
import type { JsonObject } from '#json';
import { Settings } from '#runtime';
import { DefinitionBatchService } from '#saga';
import { listResourceStates } from './resource-state.ts';

/** Lists the shared resources as the documents that `ApplyService` takes. */
@Injectable()
export class ExportService {
  constructor(
    private readonly catalog: Catalog,
    private readonly definitions: DefinitionBatchService,
    private readonly uploads: StagedUploadService,
    private readonly database: DataSource,
    private readonly settings: Settings,
  ) {}

  async exportResources(): Promise<JsonObject[]> {
    const states = listResourceStates(
      await this.catalog.refresh(),
      await this.definitions.listSharedDefinitions(this.database.manager),
    );
    // In base64, the contents then leave a third of a request's body for the documents.
    let remainingBytes = this.settings.maxBodyBytes / 2;
    const resources: JsonObject[] = [];
    for (const { kind, document, fields } of states) {
      const upload =
        kind === 'DataSource' && document.type === 'File'
          ? await this.uploads.readUpload(fields.connectionStringTemplate as string, remainingBytes)
          : undefined;
      if (upload) {
        const { connectionStringTemplate: _uploadPath, ...otherFields } = document;
        resources.push({ kind, ...otherFields, file: upload.name, contentBase64: upload.content.toString('base64') });
        remainingBytes -= upload.content.length;
      } else {
        resources.push({ kind, ...document });
      }
    }
    return resources;
  }
}
