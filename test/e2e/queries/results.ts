import { tableFromIPC } from '@uwdata/flechette';
import { ExactNumber } from '#json';
import { runQuery, queryRowValues, fetchQueryResponse } from './environment.ts';

export function defineResultTests() {
  const sql = 'SELECT * FROM kinds ORDER BY id DESC';
  const note = '\uFEFF"Zoë",\r\n\\. and more';
  const bytes = Buffer.from('00ff'.repeat(40), 'hex');
  const textValues = { uid: '6ba7b810-9dad-11d1-80b4-00c04fd430c8', code: 'AB', note };

  it('preserve every value in JSON', async () => {
    const [fullRow, emptyRow, nullRow] = (await runQuery(sql)).rows;

    expect(fullRow).toEqual({
      ...textValues,
      id: new ExactNumber('9007199254740993'),
      exact: new ExactNumber('1234567890123456789.0123456789'),
      part: -0.5,
      ratio: 0.1,
      small: 0.1,
      flag: true,
      seen: '2024-03-01T01:30:00.123456Z',
      day: '2024-02-29',
      clock: '08:15:00.5',
      doc: { n: new ExactNumber('12345678901234567890.5') },
      bytes: bytes.toString('base64'),
      list: [1, 2],
    });
    expect(emptyRow).toEqual({ ...nullRow, id: 2, note: '' });
    expect(new Set(Object.values(nullRow))).toEqual(new Set([null]));
    expect(await queryRowValues('SELECT note FROM kinds')).toEqual([[note], [''], [null]]);
  });

  it('are the same for a small fetch and a large fetch', async () => {
    const [smallFetch, largeFetch] = await Promise.all(
      ['copy = 7', 'copy % 100 = 7'].map((filter) => runQuery(`SELECT * FROM copies WHERE ${filter} ORDER BY id`)),
    );

    expect([smallFetch, largeFetch].map(({ sourceSummaries }) => sourceSummaries[0].rowsFetched)).toEqual([3, 300]);
    expect(smallFetch.rows).toEqual(largeFetch.rows);
    expect(smallFetch.rows[0].code_like).toBe(`it's $1 $& -- ["𝄞"]`);
  });

  it('preserve every value in Arrow', async () => {
    const response = await fetchQueryResponse(sql, 'application/vnd.apache.arrow.stream');
    const options = { useBigInt: true, useDecimalInt: true, useBigIntTimestamp: true };
    const [fullRow, emptyRow, nullRow] = tableFromIPC(await response.arrayBuffer(), options).toArray();

    expect({ ...fullRow, bytes: Buffer.from(fullRow!.bytes) }).toEqual({
      ...textValues,
      id: 9007199254740993n,
      exact: 12345678901234567890123456789n,
      part: -50n,
      ratio: 0.1,
      small: Math.fround(0.1),
      flag: true,
      seen: BigInt(Date.parse('2024-03-01T01:30Z')) * 1000n + 123_456n,
      day: Date.parse('2024-02-29'),
      clock: 29_700_500_000n,
      doc: '{"n": 12345678901234567890.5}',
      bytes,
      list: '[1,2]',
    });
    expect(emptyRow).toEqual({ ...nullRow, id: 2n, note: '' });
    expect(new Set(Object.values(nullRow!))).toEqual(new Set([null]));
  });

  it.each([0, 5000])('are encoded as Arrow batches for %i rows', async (rowCount) => {
    const series = `SELECT value FROM GENERATE_SERIES(0, 9999) WHERE value < ${rowCount} ORDER BY value`;
    const table = tableFromIPC(
      await (await fetchQueryResponse(series, 'application/vnd.apache.arrow.stream')).arrayBuffer(),
    );

    expect([...table.getChild('value')]).toEqual([...Array(rowCount).keys()]);
    expect(JSON.parse(table.schema.metadata!.get('kiwi')!)).toMatchObject({ rowCount, originalSql: series });
  });

  it.each([
    ['text/csv', 'column1,"a,b",t\n1,"x""y",\n2,"",0.5\n'],
    [
      'application/json;q=0.5, application/x-ndjson',
      '{"column1":1,"a,b":"x\\"y","t":null}\n{"column1":2,"a,b":"","t":0.5}\n',
    ],
  ])('are encoded according to "Accept: %s"', async (accept, expectedText) => {
    const values = `SELECT n + 0, s AS [a,b], t FROM (VALUES (1, 'x"y', NULL), (2, '', 0.5)) v(n, s, t) ORDER BY 1`;
    const response = await fetchQueryResponse(values, accept);

    expect(await response.text()).toBe(expectedText);
    expect(response.headers.get('content-length')).toBe(String(expectedText.length));
  });

  it("contain a JSON function's result as text", async () => {
    expect(await queryRowValues(`SELECT JSON_QUERY('{"a":[1]}', '$.a')`)).toEqual([['[1]']]);
  });

  it('contain a JSON column as text when a recursive CTE adds other text to it', async () => {
    const sql = `WITH r AS (SELECT list, 1 AS n FROM kinds WHERE flag = 1
      UNION ALL SELECT name, n + 1 FROM r JOIN customers ON id = n AND n = 1) SELECT list FROM r ORDER BY n`;

    expect(await queryRowValues(sql)).toEqual([['[1,2]'], ['Ada']]);
  });
}
