import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { findFreePort } from '../../support/free-port.ts';
import { buildSpawnOptions, buildArgs, runCli, writeTestFile, runInTerminal } from './environment.ts';

describe('on a terminal', () => {
  it.each(['table', 'csv', 'json'])('escapes control characters in data with --format %s', async (format) => {
    const output = await runInTerminal({ NO_COLOR: '1' }, `query --format ${format}`, 'SELECT body FROM notes');

    expect(output.toLowerCase()).toContain('\\u001b]0;title\\u0007\\u009b2j');
    expect(output).not.toMatch(/[^\P{Cc}\r\n]/u);
  });

  it('prints a coloured table, and reports that the rows are truncated', async () => {
    const output = await runInTerminal({}, 'query', 'SELECT * FROM GENERATE_SERIES(1, 5000)');

    expect(output).toContain('\u001b[1mvalue');
    expect(output).toMatch(/1,000 rows in .* There are more/);
  });

  it('shows the progress of an upload', async () => {
    expect(await runInTerminal({}, 'file upload customers.csv --no-table')).toContain('█ 100%');
  });
});

it('exits with 0 and no error output when stdout is closed before --help is printed', async () => {
  const child = spawn(process.execPath, buildArgs('--help', []), buildSpawnOptions());
  child.stdout.destroy();

  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
});

it.each([
  [1, 'cannot be reached', async () => runCli(`saga list --url http://127.0.0.1:${await findFreePort()}`)],
  [1, 'key is not valid', () => runCli('query --api-key wrong', 'SELECT 1')],
  [
    1,
    'not valid',
    () => writeTestFile('large.csv', 'a\n'.repeat(2 ** 25)).then(() => runCli('file upload large.csv --api-key wrong')),
  ],
  [1, 'missing.json: no such file', () => runCli('saga run missing.json')],
  [1, 'already a table', () => runCli('file upload customers.csv')],
  [2, 'Set KIWI_API_KEY', () => runCli('saga list --api-key', '')],
  [
    2,
    'pass --api-key',
    () =>
      writeTestFile('block.json', {}).then(() => runCli('activity kiwi_fabric_connection block.json --api-key', '')),
  ],
  [2, 'must be an http', () => runCli('saga list --url localhost:8080')],
  [2, 'Pass the SQL exactly once', () => runCli('query')],
  [2, "required option '--table", () => runCli('cap-exec')],
])('exits with %i and one error line that contains "%s"', async (code, expectedMessage, runCommand) => {
  const result = await runCommand();

  expect(result).toEqual({ code, stdout: '', stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(result.stderr).toContain(expectedMessage);
});
