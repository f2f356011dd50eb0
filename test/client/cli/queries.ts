import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runProcess } from '../kiwi.ts';
import {
  model,
  cwd,
  ESCAPE_SEQUENCES,
  buildSpawnOptions,
  buildArgs,
  runCli,
  getCliOutput,
  getCliJson,
  writeTestFile,
} from './environment.ts';

describe('queries', () => {
  it('joins a database table to an upload, and prints the request to each source with --verbose', async () => {
    const sql = `
      SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.total > @minimum AND c.tier = @tier`;

    const output = await getCliOutput('query --verbose --param minimum=100,tier=gold --sql', sql);

    expect(output).toMatch(/^ +id {2}name\n9007199254740993 {2}Ada\n1 row in /);
    expect(output).toMatch(/orders from shop: \d rows? in .*\n.*predicate.*\n.*total > 100/);
    expect(output).toContain('customers from customers');
  });

  it('creates a virtual table from a SQL file, queries it and prints its lineage', async () => {
    await writeTestFile('large.sql', '\ufeff-- Over 500\r\nSELECT id FROM orders WHERE total > 500');

    await getCliOutput('vtable-add --name large --file large.sql --desc', 'Large orders');

    expect(await getCliOutput('query --sql', 'SELECT * FROM large ORDER BY id')).toBe('id\n3\n9007199254740993\n');
    expect(await getCliOutput('lineage large')).toMatch(
      /^large virtualTable\n└─ orders table\n {3}└─ shop dataSource\n/,
    );
    expect(await getCliJson('vtable list')).toMatchObject([{ name: 'large', description: 'Large orders' }]);
  });

  it('executes a procedure, and preserves 64-bit integers in the JSON output', async () => {
    await getCliOutput('capability add orders_of --source shop --kind SpRead');

    expect(await getCliOutput('cap-exec --table orders_of --param customer=1 --json')).toContain(
      '"id":9007199254740993,',
    );
  });

  it('writes CSV with escaped formulas, and leaves the file unchanged when a later query fails', async () => {
    await getCliOutput('query --output notes.csv', 'SELECT body FROM notes ORDER BY id');
    const failedRun = await runCli('query --output notes.csv', 'SELECT 1 / 0');

    expect(failedRun.code).toBe(1);
    expect(await readFile(join(cwd, 'notes.csv'), 'utf8')).toBe(`body\n${ESCAPE_SEQUENCES}\n'=1+1\n`);
    expect((await readdir(cwd)).filter((name) => name.startsWith('notes'))).toEqual(['notes.csv']);
  });

  it('exits with 0 and no error output when the reader closes the pipe', async () => {
    const pipeline = '"$@" "SELECT * FROM GENERATE_SERIES(1, 300000) ORDER BY 1" | head -2';

    const result = await runProcess(
      'bash',
      ['--norc', '-o', 'pipefail', '-c', pipeline, '', process.execPath, ...buildArgs('query', [])],
      buildSpawnOptions(),
    );

    expect(result).toEqual({ code: 0, stdout: 'value\n1\n', stderr: '' });
  });

  it('prints generated SQL or sagas to stdout, and the explanation to stderr', async () => {
    model.setCompletions({ sql: 'SELECT id FROM orders', explanation: 'All orders.' });
    expect(await runCli('ask sql all orders')).toEqual({
      code: 0,
      stdout: 'SELECT id FROM orders\n',
      stderr: 'All orders.\n',
    });

    const saga = { steps: [{ id: 'drop', operation: 'delete', table: 'notes', filter: { id: 9 } }] };
    model.setCompletions({ saga, explanation: 'Drops it.' });
    expect(JSON.parse(await getCliOutput('ask saga drop note 9'))).toEqual(saga);
  });
});
