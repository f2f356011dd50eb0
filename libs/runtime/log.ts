import { destination, type DestinationStream, type Logger as PinoLogger, pino, stdTimeFunctions } from 'pino';
import { getErrorMessage } from '#errors';

/** The injection token of the process's logger. */
// oxlint-disable typescript/no-unsafe-declaration-merging -- gives the token pino's methods
export abstract class Logger {}
export interface Logger extends PinoLogger {}

const MAX_BUFFERED_BYTES = 16 * 1024 * 1024;

/** Writes JSON lines, or readable ones on a terminal. */
export async function createLogger(level: string): Promise<Logger> {
  const stream = process.stdout.isTTY
    ? (await import('pino-pretty')).PinoPretty({ sync: true, singleLine: true })
    : createBufferedStdout();
  return pino(
    {
      level,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Only these fields are logged, because drivers attach statements and their parameters to errors.
      serializers: { err: ({ name, message, stack }: Error) => ({ type: name, message, stack }) },
    },
    stream,
  );
}

/**
 * Buffers lines, so that a busy node pays for one write per many lines. On a full disk it buffers up to `maxLength`, and
 * writes the buffer when space is available.
 */
function createBufferedStdout(): DestinationStream {
  const stream = destination({ sync: false, minLength: 4096, maxLength: MAX_BUFFERED_BYTES, periodicFlush: 100 });
  let hasLastWriteFailed = false;
  stream.on('error', () => (hasLastWriteFailed = true)).on('write', () => (hasLastWriteFailed = false));
  // pino calls `flushSync` at exit, which retries a failing write without limit.
  process.prependOnceListener('exit', () => {
    if (hasLastWriteFailed) stream.flushSync = () => {};
  });
  return stream;
}

const THROTTLE_INTERVAL_MS = 10_000;

/**
 * Returns a function that logs the errors of a retried operation at most once per `THROTTLE_INTERVAL_MS`. An outage
 * causes many per second.
 */
export function createThrottledErrorLogger(subject: string, log: Logger): (error: unknown) => void {
  let lastLoggedAt = -Infinity;
  return (error) => {
    if (performance.now() - lastLoggedAt < THROTTLE_INTERVAL_MS) return;
    lastLoggedAt = performance.now();
    log.warn(`${subject} failed, and will be tried again: ${getErrorMessage(error)}`);
  };
}
