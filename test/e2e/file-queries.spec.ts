import { tableNameFor } from '#client';
import { buildParquet, buildEncryptedWorkbook, buildWorkbook, buildZip } from '../support/file-builders.ts';
import { useStack } from '../support/stack.ts';

const stack = useStack({ KIWI_MAX_UNPACKED_BYTES: '100000' });

async function uploadFile(fileName: string, content: string | Buffer, format?: string): Promise<string> {
  const contentBase64 = Buffer.from(content).toString('base64');
  return (await stack.api.requestOk('POST', '/api/files', { fileName, contentBase64, format })).relativePath;
}

/** Registers a data source and a capability, both called `name`, and returns the response to the capability request. */
async function registerFileTable(name: string, connectionStringTemplate: string, capability: object = {}) {
  await stack.api.requestOk('POST', '/api/datasources', { name, connectionStringTemplate });
  return stack.api.post('/api/capabilities', { dataSourceName: name, tableName: name, ...capability });
}

const postQuery = (sql: string) => stack.api.post('/api/query', { sql });
const queryRows = async (sql: string) => (await stack.api.requestOk('POST', '/api/query', { sql })).rows;

it('joins an uploaded workbook to a database', async () => {
  const shop = await stack.createDatabase(
    "CREATE TABLE products (id int PRIMARY KEY, name text); INSERT INTO products VALUES (1, 'Jam'), (2, 'Box')",
  );
  await stack.api.addDatabase('shop', shop.url);
  const sheet = [['Sales in May'], [], ['Product ID', 'Amount'], [1, 0.1], [2, 5], [1, 0.2]];
  const columns = [
    { name: 'productId', type: 'int' },
    { name: 'amount', type: 'decimal' },
  ];

  const { body } = await registerFileTable(
    'sales',
    await uploadFile('sales.xlsx', await buildWorkbook({ May: sheet })),
    {
      columns,
    },
  );

  expect(body).toMatchObject({ sourceName: 'May', columns });
  expect(
    await queryRows(
      'SELECT p.name, SUM(s.amount) AS total FROM sales s JOIN products p ON p.id = s.productId GROUP BY p.name ORDER BY p.name',
    ),
  ).toEqual([
    { name: 'Box', total: 5 },
    { name: 'Jam', total: 0.3 },
  ]);
});

it('discovers a Parquet file, and returns a value of each type', async () => {
  const file =
    await buildParquet(`SELECT 1::SMALLINT AS n, TIMESTAMPTZ '2024-01-01 10:00:00+02' AS seen, [1, 2] AS list,
    DATE '2024-01-31' AS day, TIME '09:05' AS clock, 'hi'::BLOB AS raw, true AS paid`);
  await stack.api.requestOk('POST', '/api/datasources', {
    name: 'kinds',
    connectionStringTemplate: await uploadFile('kinds.parquet', file),
  });

  await stack.api.requestOk('POST', '/api/datasources/kinds/discover', { register: true });

  expect(await queryRows('SELECT * FROM kinds WHERE n = 1')).toEqual([
    {
      n: 1,
      seen: expect.stringMatching(/^2024-01-01T08:00:00/),
      list: [1, 2],
      day: '2024-01-31',
      clock: '09:05:00',
      raw: 'aGk=',
      paid: true,
    },
  ]);
  expect(await queryRows('SELECT COUNT(*) AS n FROM kinds')).toEqual([{ n: 1 }]);
});

it("requires dateFormat for ambiguous dates, and parses them with the capability's options", async () => {
  const ambiguousResponse = await registerFileTable('days', await uploadFile('days.csv', 'id;day\n1;01/02/2024\n'));
  expect(ambiguousResponse.body).toMatchObject({
    status: 422,
    code: 'AMBIGUOUS_FILE',
    errors: [{ pointer: '/options/dateFormat' }],
  });

  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'days',
    tableName: 'days',
    options: { dateFormat: 'dd/MM/yyyy' },
  });
  expect(await queryRows('SELECT day FROM days')).toEqual([{ day: '2024-02-01' }]);

  await stack.api.requestOk('PUT', '/api/capabilities/days', { options: { dateFormat: 'MM/dd/yyyy' } });
  expect(await queryRows('SELECT day FROM days')).toEqual([{ day: '2024-01-02' }]);
  expect((await stack.api.put('/api/capabilities/days', { options: { dateFormat: 'soon' } })).status).toBe(422);
});

it('fails only the queries that read a value which does not fit its column type', async () => {
  const columns = ['id', 'size'].map((name) => ({ name, type: 'int' }));
  await registerFileTable('parts', await uploadFile('parts.csv', 'id,size\n1,2\n2,1.6\n'), {
    tableName: 'stock',
    columns,
  });

  expect(await queryRows('SELECT SUM(id) AS n FROM stock')).toEqual([{ n: 3 }]);
  expect((await postQuery('SELECT size FROM stock')).body).toMatchObject({
    status: 422,
    detail: expect.stringMatching(/Row 2 of "stock" has "1.6" in the column "size"/),
  });
});

it('reads a newer upload after its source is updated, and does not round to the previous scale', async () => {
  await registerFileTable('prices', await uploadFile('may.csv', 'id,price\n1,2.50\n'));
  const switchToUpload = async (text: string) =>
    stack.api.requestOk('PUT', '/api/datasources/prices', {
      connectionStringTemplate: await uploadFile('june.csv', text),
    });

  await switchToUpload('price;id\n12345,5;1\n');
  expect(await queryRows('SELECT * FROM prices')).toEqual([{ id: 1, price: 12_345.5 }]);

  await switchToUpload('id,price\n1,0.125\n');
  expect((await postQuery('SELECT price FROM prices')).body.detail).toContain('"0.125"');
  await stack.api.requestOk('PUT', '/api/capabilities/prices', { columns: [] });
  expect(await queryRows('SELECT price FROM prices')).toEqual([{ price: 0.125 }]);
});

it('rejects an unreadable file with 422 and the cause', async () => {
  const unreadableFiles = [
    [await uploadFile('a.parquet', (await buildParquet('SELECT 1')).subarray(0, -4)), 'is damaged'],
    [await uploadFile('a.csv', await buildWorkbook({ a: [['a']] })), 'a zip archive or a workbook'],
    [await uploadFile('a.xlsx', buildEncryptedWorkbook()), 'protected by a password'],
    [await uploadFile('a.zip', await buildZip({ a: Buffer.alloc(100_001) }), 'Delta'), 'limit of 100000 bytes'],
  ];

  for (const [index, [path, cause]] of unreadableFiles.entries()) {
    const { body, text } = await registerFileTable(`bad${index}`, path!);
    expect(body).toMatchObject({ status: 422, detail: expect.stringContaining(cause!) });
    expect(text).not.toContain(stack.fabric.dataDir);
  }
});

it('names a table after a file with combining marks, and aggregates its amounts as numbers', async () => {
  const tableName = tableNameFor('बिक्री.csv');
  const content = 'amount,price,rate\n89.99,$89.99,9%\n#N/A,"$1,500.25",15%\n15000.25,($20.00),\n';

  await registerFileTable(tableName, await uploadFile('बिक्री.csv', content));

  expect(await queryRows('SELECT MAX(amount) AS amount, MAX(price) AS price, MAX(rate) AS rate FROM बिक्री')).toEqual([
    { amount: 15_000.25, price: 1500.25, rate: 0.15 },
  ]);
});

it('returns the names of all sheets of a workbook and of the sheet that was read', async () => {
  const rows = [
    ['id', 'amount'],
    [1, 2.5],
  ];
  const content = await buildWorkbook({ Takings: rows, Returns: rows });

  const { body } = await registerFileTable('takings', await uploadFile('takings.xlsx', content));

  expect(body.workbook).toEqual({ sheet: 'Takings', sheets: ['Takings', 'Returns'] });
  expect(await stack.api.requestOk('PUT', '/api/capabilities/takings', body)).toEqual(body);
});
