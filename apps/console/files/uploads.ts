import type { StoredFile } from '#client';
import { api, refreshQueries } from '../shell/session.ts';
import { Store, useStore } from '../ui/store.ts';
import { addTable } from './tables.ts';

export interface Upload {
  readonly id: number;
  readonly name: string;
  readonly sizeBytes: number;
  readonly sentBytes: number;
  /** Set once the file is stored, while its table is being registered. */
  readonly file?: StoredFile;
  readonly error?: Error;
  readonly dismiss: () => void;
}

// Module state rather than React state, so that an upload continues while another page is shown.
const uploads = new Store<readonly Upload[]>([]);
let lastId = 0;

export function useUploads(): readonly Upload[] {
  return useStore(uploads);
}

/** Uploads a file and tries to register it as a table. Returns undefined if the upload fails. */
export async function uploadAndRegister(content: File, format?: StoredFile['format']): Promise<StoredFile | undefined> {
  const id = ++lastId;
  const abortController = new AbortController();
  const updateUpload = (change: Partial<Upload>): void =>
    uploads.set(uploads.get().map((entry) => (entry.id === id ? { ...entry, ...change } : entry)));
  const dismissUpload = (): void => {
    abortController.abort();
    uploads.set(uploads.get().filter((entry) => entry.id !== id));
  };
  uploads.set([
    ...uploads.get(),
    { id, name: content.name, sizeBytes: content.size, sentBytes: 0, dismiss: dismissUpload },
  ]);
  try {
    const file = await api.uploadFile(content, {
      format,
      signal: abortController.signal,
      onProgress: (sentBytes) => updateUpload({ sentBytes }),
    });
    updateUpload({ file });
    // The file's page shows the stored failure.
    await addTable(file).catch(() => {});
    await refreshQueries();
    dismissUpload();
    return file;
  } catch (error) {
    updateUpload({ error: error as Error });
    return undefined;
  }
}
