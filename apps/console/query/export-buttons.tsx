import { Download, Square } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { Store, useStore } from '../ui/store.ts';
import { showToast } from '../ui/toasts.tsx';
import type { Statement } from './query-runner.ts';

/** Without a byte order mark, Excel decodes the file with the system code page instead of UTF-8. */
const BYTE_ORDER_MARK = '\uFEFF';
const DOWNLOAD_URL_LIFETIME_MS = 60_000;

const pendingExport = new Store<AbortController | undefined>(undefined);

/** An export runs `statement` again, so that the server formats every value, whatever the size of the result. */
export function ExportButtons({ statement }: { statement: Statement }): ReactNode {
  const abortController = useStore(pendingExport);
  if (abortController) {
    return (
      <Button kind="quiet" icon={Square} onClick={() => abortController.abort(new Error('The export was stopped.'))}>
        Stop the export
      </Button>
    );
  }
  return (
    <>
      <Button
        kind="quiet"
        icon={Download}
        title="For a spreadsheet: formulas are escaped"
        onClick={() => void exportCsv(statement, 'csv')}
      >
        Export CSV
      </Button>
      <Button
        kind="quiet"
        title="For a program: every value is unchanged"
        onClick={() => void exportCsv(statement, 'raw-csv')}
      >
        Raw CSV
      </Button>
    </>
  );
}

async function exportCsv({ sql, parameters }: Statement, format: 'csv' | 'raw-csv'): Promise<void> {
  const abortController = new AbortController();
  pendingExport.set(abortController);
  try {
    const parts: BlobPart[] = format === 'csv' ? [BYTE_ORDER_MARK] : [];
    // The browser can spill a Blob from memory to disk.
    for await (const chunk of await api.exportQuery(sql, parameters, { format, signal: abortController.signal }))
      parts.push(new Blob([chunk as Uint8Array<ArrayBuffer>]));
    const href = URL.createObjectURL(new Blob(parts, { type: 'text/csv' }));
    Object.assign(document.createElement('a'), { href, download: 'result.csv' }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
  } catch (error) {
    showToast(`Nothing was exported. ${(error as Error).message}`, 'bad');
  } finally {
    pendingExport.set(undefined);
  }
}
