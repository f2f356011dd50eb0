/// <reference types="node" />
import axios from '#axios';
import type { Capability, NewFile, StoredFile } from './api-types.ts';
import { KiwiFabricError } from './errors.ts';
import type { CallOptions, Transport } from './transport.ts';
import type { Inputs } from './values.ts';

/** A `Blob` or `File`, bytes, or in Node the path of a file. */
export type FileContent = Blob | Uint8Array | string;

export interface UploadOptions extends CallOptions, Pick<NewFile, 'fileName' | 'format'> {
  readonly onProgress?: (sentBytes: number, totalBytes: number) => void;
}

export interface TableOptions extends UploadOptions {
  /** The name of the table, and of its source. By default, the file's name without its extension. */
  readonly tableName?: string;
  /** Options for parsing the file, such as `delimiter` or `sheet`. */
  readonly options?: Inputs;
}

export async function uploadFile(
  transport: Transport,
  content: FileContent,
  { fileName, format, onProgress, signal }: UploadOptions = {},
): Promise<StoredFile> {
  const name = resolveFileName(content, fileName);
  const sendForm = (data: object, sizeBytes: number): Promise<StoredFile> =>
    transport.requestJson(
      'POST /api/files',
      { signal },
      {
        data,
        timeout: 0,
        // `loaded` includes the multipart headers, so it can exceed the file's size.
        onUploadProgress: onProgress && (({ loaded }) => onProgress(Math.min(loaded, sizeBytes), sizeBytes)),
      },
    );

  if (typeof content !== 'string') {
    const blob = content instanceof Blob ? content : new Blob([content as Uint8Array<ArrayBuffer>]);
    const form = new FormData();
    form.set('fileName', name);
    if (format) form.set('format', format);
    form.set('file', blob);
    return sendForm(form, blob.size);
  }

  // Loaded without an import, so that browser bundlers see no Node module.
  const file = await process.getBuiltinModule('node:fs/promises').open(content);
  try {
    const stats = await file.stat();
    if (!stats.isFile())
      throw new TypeError(`"${content}" is not a file. Upload a Delta or Iceberg table as a zip archive.`);
    // `openAsBlob` would be simpler, but truncates files over 4 GiB.
    const form = axios.toFormData({ fileName: name, format });
    form.append('file', file.createReadStream(), { filename: 'file', knownLength: stats.size });
    return await sendForm(form, stats.size);
  } finally {
    await file.close();
  }
}

/** Uploads a file and registers a source and a table for it. On failure, deletes the source and the upload. */
export async function uploadTable(
  transport: Transport,
  content: FileContent,
  { tableName, options, ...rest }: TableOptions = {},
): Promise<{ file: StoredFile; table: Capability }> {
  const name = tableName ?? tableNameFor(resolveFileName(content, rest.fileName));
  // Detect a name conflict before a long upload. If the API key may not read capabilities, registration detects it.
  if (await transport.requestJson('GET /api/capabilities/{tableName}', { path: [name] }).catch(() => undefined)) {
    const hint = 'Choose another table name, or delete the existing table and its source.';
    throw new KiwiFabricError({ code: 'NAME_TAKEN', status: 409, detail: `There is already a table "${name}".`, hint });
  }
  const file = await uploadFile(transport, content, rest);
  let hasSource = false;
  try {
    await transport.requestJson('POST /api/datasources', {
      body: { name, type: 'File', connectionStringTemplate: file.relativePath },
    });
    hasSource = true;
    const table = await transport.requestJson('POST /api/capabilities', {
      body: { dataSourceName: name, tableName: name, predicateCapabilities: 'Full', options },
    });
    return { file, table };
  } catch (error) {
    // Cleanup errors are ignored, so that the original error is reported.
    if (hasSource) await transport.requestJson('DELETE /api/datasources/{name}', { path: [name] }).catch(() => {});
    await transport.requestJson('DELETE /api/files/{fileId}', { path: [file.fileId] }).catch(() => {});
    throw error;
  }
}

function resolveFileName(content: FileContent, fileName: string | undefined): string {
  const name =
    fileName ??
    (typeof content === 'string' ? process.getBuiltinModule('node:path').basename(content) : (content as File).name);
  if (!name) throw new TypeError('fileName is required when the content is not a path or a File.');
  return name;
}

/** Derives from `fileName` a name that is valid both as an SQL identifier and as a source name. */
export function tableNameFor(fileName: string): string {
  const sanitizedName = fileName
    .normalize()
    .replace(/\.[^.]*$/, '')
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, '_');
  // The length limit counts UTF-16 code units, and must not split a surrogate pair.
  return sanitizedName
    .replace(/^(?!\p{L}|_)/u, '_')
    .slice(0, 100)
    .replace(/\p{Surrogate}$/u, '');
}
