import type { BulkOperation } from './api-types.ts';
import { sleep } from './retry.ts';
import type { CallOptions, Transport } from './transport.ts';

export interface BulkWaitOptions extends CallOptions {
  /** Called with the operation each time that it is read. */
  readonly onProgress?: (operation: BulkOperation) => void;
}

/** The delay between polls doubles from the minimum, so that the end of a small operation is seen early. */
const MIN_POLL_DELAY_MS = 10;
const MAX_POLL_DELAY_MS = 250;

export async function pollUntilEnded(
  transport: Transport,
  id: string,
  { signal, onProgress }: BulkWaitOptions = {},
): Promise<BulkOperation> {
  for (let delayMs = MIN_POLL_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_POLL_DELAY_MS)) {
    const operation = await transport.requestJson('GET /api/bulk-operations/{id}', {
      path: [id],
      repeat: 'extended',
      signal,
    });
    onProgress?.(operation);
    if (operation.status !== 'running') return operation;
    await sleep(delayMs, signal);
  }
}
