import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { startModel } from '../../support/model.ts';
import { findProgram } from '../../support/programs.ts';
import { useStack } from '../../support/stack.ts';
import { runProcess, CLI_SCRIPT, getProcessOutput } from '../kiwi.ts';

export const model = await startModel();
export const stack = useStack(model.settings);
export let cwd: string;

export const ESCAPE_SEQUENCES = '\u001b]0;title\u0007\u009b2J';
export const buildSpawnOptions = (extraEnv = {}) => ({
  cwd,
  env: { PATH: process.env.PATH, KIWI_URL: stack.fabric.url, KIWI_API_KEY: ADMIN_KEY, ...extraEnv },
});
export const buildArgs = (commandLine: string, extraArgs: string[]) => [
  CLI_SCRIPT,
  'fabric',
  ...commandLine.split(' '),
  ...extraArgs,
];
/** Runs the CLI. `commandLine` is split at spaces, so pass arguments that contain spaces in `extraArgs`. */
export const runCli = (commandLine: string, ...extraArgs: string[]) =>
  runProcess(process.execPath, buildArgs(commandLine, extraArgs), buildSpawnOptions());
export const getCliOutput = (commandLine: string, ...extraArgs: string[]) =>
  getProcessOutput(process.execPath, buildArgs(commandLine, extraArgs), buildSpawnOptions());
export const getCliJson = async (commandLine: string, ...extraArgs: string[]) =>
  JSON.parse(await getCliOutput(`--json ${commandLine}`, ...extraArgs));
export const writeTestFile = (name: string, content: string | object) =>
  writeFile(join(cwd, name), typeof content === 'string' ? content : JSON.stringify(content));

/** Runs the CLI in a pseudo-terminal from Python's `pty` module, and returns its output. */
export const runInTerminal = (extraEnv: object, commandLine: string, ...extraArgs: string[]) =>
  getProcessOutput(
    findProgram('python', 'python3'),
    ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', process.execPath, ...buildArgs(commandLine, extraArgs)],
    buildSpawnOptions({ TERM: 'xterm-256color', ...extraEnv }),
  );

beforeAll(async () => {
  cwd = await mkdtemp(join(tmpdir(), 'kiwi-cli-'));
  const shop = await stack.createDatabase(`
    CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, total numeric(10, 2));
    CREATE TABLE notes (id int PRIMARY KEY, body text);
    CREATE FUNCTION orders_of(customer int) RETURNS SETOF orders LANGUAGE sql
      AS 'SELECT * FROM orders WHERE customer_id = customer';
    INSERT INTO orders VALUES (1, 1, 50), (9007199254740993, 1, 750.5), (3, 2, 900)`);
  await shop.sql("INSERT INTO notes VALUES (1, $1), (2, '=1+1')", [ESCAPE_SEQUENCES]);
  await getCliOutput('source add shop --type rdbms', shop.url);
  await getCliOutput('source discover shop --register --tables orders,notes');
  await writeTestFile('customers.csv', 'id,name,tier\n1,Ada,gold\n2,Bo,silver\n');
  await getCliOutput('file upload customers.csv');
});
afterAll(() => Promise.all([rm(cwd, { recursive: true, force: true }), model.close()]));
