import { sqlServerDriver } from '../../../libs/drivers/sql/sqlserver/driver.ts';
import { matchFailure, createStepRunner } from '../postgres/target.ts';
import { cells, buildResultTokens, startTdsServer } from './tds-server.ts';

const buildRow = (...values: (string | null)[]) =>
  buildResultTokens(Object.fromEntries(values.map((value, index) => [`c${index}`, cells.text(value)])));

it.each([
  ['insert', ['email', '1', '1', '1'], /"email" of .* is masked, and the source's user lacks UNMASK/],
  ['update', ['email', '1', '1', '1'], /lacks UNMASK/],
  ['delete', ['email', '1', '1', '1'], /lacks UNMASK/],
  ['delete', [null, '0', '1', '1'], /neither SELECT nor VIEW DEFINITION .* could be hidden/],
  ['delete', [null, '1', '1', '1', 'notes'], /security policy can hide rows of "notes"/],
  ['insert', [null, '1', '0', '1'], /lacks DELETE/],
] as const)(
  'rejects an undoable %s before any write when the permissions are %j',
  async (kind, permissions, message) => {
    const batches: string[] = [];
    const server = await startTdsServer((text) => {
      batches.push(text);
      if (text.includes('is_masked')) return buildRow(...permissions);
      if (text.includes('sys.indexes')) return buildRow('1', '1', 'id');
      if (text.includes('sys.columns item')) return buildRow('1', 'id', 'int', '0', '0', '0', '0');
      return text.includes('sys.objects') ? buildRow('1', 'dbo', 'users', '1', 'U', '0', '1') : Buffer.alloc(0);
    });
    const config = { name: 'shop', connectionStringTemplate: server.url, options: { receipts: false } };
    const connector = await sqlServerDriver.open(config, { concurrency: 1, maxUndoRows: 10 });
    const db = createStepRunner(connector);

    const outcome = await (kind === 'update' ? db.update('users', { id: 2 }, { id: 1 }) : db[kind]('users', { id: 1 }));
    await connector.close();
    await server.close();

    expect(outcome).toMatchObject(matchFailure(message));
    expect(batches.filter((text) => /^(?:INSERT|UPDATE|DELETE|DECLARE|COMMIT)/.test(text))).toEqual([]);
  },
);
