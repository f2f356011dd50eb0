import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { ExactNumber, parseJson } from '#json';
import { CLI_SCRIPT } from '../../client/kiwi.ts';
import { readTableUnderHeading } from '../../docs/manual.ts';
import type { Environment } from './environment.ts';

const SELL_STEP = {
  id: 'sell',
  operation: 'update',
  table: 'stock',
  setClauses: { quantity: { $increment: -1 } },
  filter: { sku: { $from: 'parameters.sku' } },
};
const SALE = { definition: 'sell', parameters: { sku: 'KIWI-JAM' } };

export function defineMcpCases(environment: Environment) {
  const { stack } = environment;
  const clients: Client[] = [];
  const readQuantity = async () =>
    (await environment.shop.sql("SELECT quantity FROM stock WHERE sku = 'KIWI-JAM'"))[0].quantity;

  async function connectClient(flags: string[], key?: string) {
    const client = new Client({ name: 'test', version: '1' });
    clients.push(client);
    const args = [CLI_SCRIPT, 'fabric', 'mcp', ...flags];
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args, env: environment.getCliEnvironment(key) }),
    );
    return {
      client,
      listToolNames: async () => (await client.listTools()).tools.map(({ name }) => name),
      callTool: async (name: string, input: Record<string, unknown> = {}): Promise<any> => {
        const { content, isError } = await client.callTool({ name, arguments: input });
        const value = parseJson((content[0] as { text: string }).text);
        return isError ? { error: value } : value;
      },
    };
  }

  beforeAll(() => stack.api.requestOk('PUT', '/api/saga-definitions/sell', { steps: [SELL_STEP] }));
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

  it('reads the catalog, rows, plans, sagas and gaps, and cannot write', async () => {
    const stop = { id: 'stop', operation: 'fail', message: 'Stop.', dependsOn: ['sell'] };
    const { sagaId } = await stack.api.run({
      parameters: { sku: 'KIWI-BOX' },
      steps: [{ ...SELL_STEP, compensation: 'none' }, stop],
    });
    const { client, callTool, listToolNames } = await connectClient([]);

    expect(await listToolNames()).not.toContain('run_definition');
    expect((await callTool('list_tables')).tables).toContainEqual({
      name: 'stock',
      kind: 'Table',
      dataSource: 'shop',
      description: null,
    });
    expect((await callTool('describe_table', { name: 'stock' })).keyColumns).toEqual(['sku']);
    expect(
      await callTool('query', {
        sql: 'SELECT id FROM accounts WHERE id > @id ORDER BY id DESC',
        parameters: { id: 0 },
        limit: 1,
      }),
    ).toMatchObject({
      rows: [{ id: new ExactNumber('9007199254740993') }],
      isTruncated: true,
    });
    expect((await callTool('list_definitions')).definitions).toContainEqual({ name: 'sell', version: 1 });
    expect((await callTool('get_definition', { name: 'sell' })).steps).toEqual([SELL_STEP]);
    expect((await callTool('plan_saga', { saga: SALE })).levels).toEqual([['sell']]);
    expect((await callTool('list_sagas', { limit: 1 })).sagas).toMatchObject([{ sagaId }]);
    expect((await callTool('get_saga', { sagaId })).status).toBe('compensated_with_gaps');
    expect((await callTool('list_gaps')).gaps).toMatchObject([{ sagaId, stepId: 'sell', reason: 'no_compensation' }]);
    expect((await callTool('query', { sql: 'UPDATE stock SET quantity = 0' })).error.code).toBe('UNSUPPORTED');
    await expect(client.callTool({ name: 'run_definition', arguments: SALE })).rejects.toThrow('run_definition');
    expect(await readQuantity()).toBe(40);
  });

  it("runs only a definition with --allow-writes, and only within the key's scopes", async () => {
    const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'agent', scopes: ['saga'] });
    const { client, callTool, listToolNames } = await connectClient(['--allow-writes'], key);
    const documentedNames = readTableUnderHeading('Tools', 'docs/mcp.md').map(([name]) => name!.replaceAll('`', ''));

    expect(await listToolNames()).toEqual(documentedNames);
    expect(await client.callTool({ name: 'run_definition', arguments: { ...SALE, steps: [SELL_STEP] } })).toMatchObject(
      { isError: true },
    );
    expect((await callTool('run_definition', SALE)).status).toBe('succeeded');
    expect((await callTool('query', { sql: 'SELECT 1' })).error.code).toBe('MISSING_SCOPE');
    expect(await readQuantity()).toBe(39);
  });
}
