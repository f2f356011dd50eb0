import { Injectable } from '@nestjs/common';
import type { Principal } from '#auth';
import { FabricError } from '#errors';
import { validateDto } from '#http/server';
import { FileContentStore, type ContentWriter } from './file-content-store.ts';
import { NewFileDto, UploadFieldsDto } from './files.dto.ts';
import { type FileInfo, resolveFileInfo } from './file-info.ts';
import { MultipartForm } from './multipart.ts';
import { StorageService } from './storage.service.ts';

/** An upper bound on the size of a form's boundaries and fields. */
const FORM_OVERHEAD_BYTES = 65_536;

/** Receives an upload's content from a multipart form, a base64 field or a storage area. */
@Injectable()
export class UploadService {
  constructor(
    private readonly storageService: StorageService,
    private readonly contentStore: FileContentStore,
  ) {}

  receive(body: unknown, caller: Principal, save: ContentWriter): Promise<FileInfo> {
    if (body instanceof MultipartForm) return this.receiveForm(body, save);
    const request = validateDto(NewFileDto, body ?? {});
    return request.storageId === undefined ? receiveBase64(request, save) : this.receiveFromArea(request, caller, save);
  }

  private async receiveForm(form: MultipartForm, save: ContentWriter): Promise<FileInfo> {
    this.contentStore.assertWithinSizeLimit(form.declaredBytes - FORM_OVERHEAD_BYTES);
    const { fields, sentName } = await form.read(save);
    const { fileName = sentName, format } = validateDto(UploadFieldsDto, fields);
    return resolveFileInfo(fileName, format);
  }

  private async receiveFromArea(request: NewFileDto, caller: Principal, save: ContentWriter): Promise<FileInfo> {
    const relativePath = getRequiredField(request, 'relativePath');
    const file = await this.storageService.openAreaFile(
      request.storageId!,
      getRequiredField(request, 'areaId'),
      relativePath,
      caller,
    );
    try {
      const fileInfo = resolveFileInfo(request.fileName ?? relativePath, request.format);
      this.contentStore.assertWithinSizeLimit(file.size);
      await save(file.readBytes());
      return fileInfo;
    } finally {
      await file.close?.();
    }
  }
}

async function receiveBase64(request: NewFileDto, save: ContentWriter): Promise<FileInfo> {
  const text = getRequiredField(request, 'contentBase64').replace(/\s+/g, '');
  const fileInfo = resolveFileInfo(getRequiredField(request, 'fileName'), request.format);
  const bytes = Buffer.from(text, 'base64');
  // `Buffer.from` skips invalid base64 characters, which would store corrupted content.
  if (!/^[\w+/-]*={0,2}$/.test(text) || text.replaceAll('=', '').length % 4 === 1) {
    throw new FabricError('INVALID_FIELD', '"contentBase64" is not base64.', { pointer: '/contentBase64' });
  }
  await save([bytes]);
  return fileInfo;
}

function getRequiredField(request: NewFileDto, field: keyof NewFileDto): string {
  const value = request[field];
  if (value !== undefined) return value;
  throw new FabricError('INVALID_FIELD', `"${field}" is required.`, {
    pointer: `/${field}`,
    hint: 'Send a form with the part "file"; or "fileName" and "contentBase64"; or "storageId", "areaId" and "relativePath".',
  });
}
