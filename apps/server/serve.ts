import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import pTimeout from 'p-timeout';
import { ApiKeyService } from '#auth';
import { getErrorMessage } from '#errors';
import { setRequestThreadFailureListener } from '#http/client';
import { createThrottledErrorLogger, createLogger, type Logger, SettingError, type Settings } from '#runtime';
import { WorkerLifecycleService } from '#saga';
import { Metrics, startTracing } from '#runtime/telemetry';
import { createApp } from './create-app.ts';
import { createEmbeddedAddress, resolveServerAddress } from './database-address.ts';
import { prepareDatabase } from './prepare-database.ts';
import { createSecretCipher } from './secret-key.ts';

const CONNECTION_CLOSE_DELAY_MS = 2000;
const LOG_FLUSH_TIMEOUT_MS = 1000;

/** Runs a node until it receives SIGTERM or SIGINT. */
export async function runServer(settings: Settings): Promise<void> {
  const log = await createLogger(settings.logLevel);
  try {
    await startServer(settings, log);
  } catch (error) {
    await flushLog(log);
    throw error;
  }
}

async function startServer(settings: Settings, log: Logger): Promise<void> {
  setRequestThreadFailureListener(createThrottledErrorLogger('The request thread', log));
  const embeddedDatabase =
    settings.databaseUrl === undefined ? await startEmbeddedDatabase(settings.dataDir, log) : undefined;
  const database = embeddedDatabase
    ? createEmbeddedAddress(embeddedDatabase.url)
    : await resolveServerAddress(settings.databaseUrl!);
  const cipher = await createSecretCipher(settings);
  await prepareDatabase(database, cipher);

  const tracing = await startTracing(settings, log);
  const app = await createApp({ settings, log, database, cipher, metrics: new Metrics(), tracing });
  await app.listen(settings.port, settings.host).catch((error: unknown) => {
    throw new SettingError(`HOST and PORT must be an address to listen on: ${getErrorMessage(error)}`);
  });
  const adminKey = await app.get(ApiKeyService).createFirstAdmin();

  let isStopping = false;
  const stopServer = async (): Promise<void> => {
    const workerLifecycle = app.get(WorkerLifecycleService);
    await workerLifecycle.drain();
    await workerLifecycle.stop();
    // A client that sends or reads slowly must not delay the shutdown.
    setTimeout(() => app.getHttpServer().closeAllConnections(), CONNECTION_CLOSE_DELAY_MS);
    await app.close();
    await tracing.tracer?.stop();
  };
  const onSignal = (): void => {
    if (isStopping) return;
    isStopping = true;
    log.info('Stopping: running steps may finish, and no other starts');
    void exitAfterShutdown(stopServer(), settings.drainMs, log, async () => embeddedDatabase?.stop());
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  printStartupBanner(await app.getUrl(), adminKey, log);
}

async function startEmbeddedDatabase(
  dataDir: string,
  log: Logger,
): Promise<import('#database/embedded').EmbeddedPostgres> {
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  const { startEmbeddedPostgres } = await import('#database/embedded');
  return startEmbeddedPostgres(join(dataDir, 'postgres'), createThrottledErrorLogger('The embedded database', log));
}

async function exitAfterShutdown(
  shutdown: Promise<void>,
  timeoutMs: number,
  log: Logger,
  cleanUp: () => Promise<void>,
): Promise<never> {
  const message = `KIWI_DRAIN_MS (${timeoutMs}) has passed`;
  // p-timeout rejects a timeout of 0.
  const exitCode = await pTimeout(shutdown, { milliseconds: Math.max(timeoutMs, 1), message }).then(
    () => 0,
    (error: unknown) => {
      log.warn(`Stopped with unfinished tasks, which the next node recovers: ${getErrorMessage(error)}`);
      return 1;
    },
  );
  await cleanUp();
  await flushLog(log);
  process.exit(exitCode);
}

/** Must precede `process.exit`. Only an asynchronous write reports a failed stdout: the flush at exit retries forever. */
async function flushLog(log: Logger): Promise<void> {
  await pTimeout(new Promise((resolve) => log.flush(resolve)), { milliseconds: LOG_FLUSH_TIMEOUT_MS, message: false });
}

/** Writes the URLs and `adminKey` to stderr, bypassing the logger so that no log level hides the key. */
function printStartupBanner(url: string, adminKey: string | undefined, log: Logger): void {
  const lines = [
    `Kiwi Fabric is ready at ${url}`,
    `  Console        ${url}/`,
    `  API reference  ${url}/docs`,
    `  Bull Board     ${url}/admin/queues`,
  ];
  if (adminKey) lines.push(`  Admin key      ${adminKey}`, '                 (shown this once: keep it)');
  process.stderr.write(`\n${lines.join('\n')}\n\n`);
  log.info({ url }, 'Ready');
}
