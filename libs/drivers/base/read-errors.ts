import { FabricError } from '#errors';
import { AttemptAbortedError, SourceError } from './errors.ts';

const CATALOG_TIMEOUT_MS = 30_000;

/** Classifies a database's error codes for queries. */
export interface ReadErrorCodes {
  /** The source is available, but rejects this read. */
  readonly rejected: RegExp;
  /** A table, column or procedure no longer exists. */
  readonly missingObject: RegExp;
}

/**
 * Runs `read`, and runs it once more if the connection was lost, because a pooled connection may have been closed while
 * it was idle. `canRetry` must return false once `read` has emitted rows.
 */
export async function retryOnceOnDisconnect<T>(read: () => Promise<T>, canRetry = (): boolean => true): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof SourceError && error.kind === 'disconnected' && canRetry()) return read();
    throw error;
  }
}

/** Runs a read of a source's catalog with a timeout, and converts a `SourceError` to `SOURCE_UNAVAILABLE`. */
export async function readCatalog<T>(sourceName: string, read: (deadline: number) => Promise<T>): Promise<T> {
  try {
    return await retryOnceOnDisconnect(() => read(performance.now() + CATALOG_TIMEOUT_MS));
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    throw new FabricError('SOURCE_UNAVAILABLE', `Source "${sourceName}" is unavailable. ${error.message}`);
  }
}

/** Converts a driver's error to the `FabricError` that a query reports. Returns any other error unchanged. */
export function toReadError(sourceName: string, error: unknown, { rejected, missingObject }: ReadErrorCodes): unknown {
  if (!(error instanceof SourceError || error instanceof AttemptAbortedError)) return error;
  if (error instanceof AttemptAbortedError || rejected.test(error.code ?? '')) {
    return new FabricError('QUERY_FAILED', `Source "${sourceName}" rejected the query. ${error.message}`);
  }
  return new FabricError('SOURCE_UNAVAILABLE', `Source "${sourceName}" could not be read. ${error.message}`, {
    hint: missingObject.test(error.code ?? '')
      ? `If the table has changed, refresh its columns: POST /api/datasources/${encodeURIComponent(sourceName)}/discover with {"refresh": true}.`
      : undefined,
  });
}
