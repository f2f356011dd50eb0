import { spawn } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { findFreePort } from './free-port.ts';
import { findProgram } from './programs.ts';
import { spawnUntilReady, stopProcess } from './server-process.ts';

export type RabbitMq = Awaited<ReturnType<typeof startRabbitMq>>;

/** One scheduler that does not spin, because the suites share two cores. */
const ERLANG_FLAGS = '-noinput +S 1 +SDcpu 1 +sbwt none +sbwtdcpu none +sbwtdio none';

/** Starts RabbitMQ on loopback, with its own port mapper (epmd). Its data directory is kept across restarts. */
export async function startRabbitMq() {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-rabbitmq-'));
  const [port, distributionPort, epmdPort] = [await findFreePort(), await findFreePort(), await findFreePort()];
  const configPath = join(directory, 'rabbitmq.conf');
  await writeFile(
    configPath,
    [`listeners.tcp.1 = 127.0.0.1:${port}`, 'distribution.listener.interface = 127.0.0.1', 'log.console = true'].join(
      '\n',
    ),
  );
  const program = findProgram('rabbitmq', 'rabbitmq-server');
  const env = {
    PATH: dirname(program) + delimiter + process.env.PATH,
    HOME: directory,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: String(epmdPort),
    ERL_CRASH_DUMP_SECONDS: '0',
    RABBITMQ_NODENAME: 'kiwi@localhost',
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONFIG_FILE: configPath,
    RABBITMQ_ENABLED_PLUGINS_FILE: join(directory, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(directory, 'data'),
    RABBITMQ_LOG_BASE: join(directory, 'log'),
    // The start script then replaces itself with the Erlang VM, which thus receives the signals.
    RABBITMQ_ALLOW_INPUT: 'true',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: ERLANG_FLAGS,
  };
  // Erlang would otherwise start epmd as a daemon, which outlives the tests.
  const epmd = spawn(findProgram('rabbitmq', 'epmd'), { env, stdio: 'ignore' });
  const killEpmd = () => epmd.kill('SIGKILL');
  process.once('exit', killEpmd);
  const startProcess = () => spawnUntilReady(/Server startup complete/, program, [], { env });
  let child = await startProcess();

  return {
    url: `amqp://guest:guest@127.0.0.1:${port}`,
    async start() {
      child = await startProcess();
    },
    stop: () => stopProcess(child, 'SIGKILL'),
    async destroy() {
      process.off('exit', killEpmd);
      await Promise.all([stopProcess(child, 'SIGKILL'), stopProcess(epmd, 'SIGKILL')]);
      await rm(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
