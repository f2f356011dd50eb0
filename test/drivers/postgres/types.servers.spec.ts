import { ExactNumber, stringifyJson } from '#json';
import { APPLIED_OUTCOME, matchConflict, connect, matchFailure, usePostgres } from './target.ts';

const postgres = usePostgres();
const toExactNumber = (text: string) => new ExactNumber(text);

/**
 * Each entry has a type, a literal of that type, and the expected output value if that is the same under all settings.
 */
const VALUES: [type: string, literal: string, output?: unknown][] = [
  ['bigint', '9223372036854775807', toExactNumber('9223372036854775807')],
  [
    'numeric(38,10)',
    '1234567890123456789012345678.0123456789',
    toExactNumber('1234567890123456789012345678.0123456789'),
  ],
  ['numeric', 'NaN', 'NaN'],
  ['float8', '0.30000000000000004', 0.30000000000000004],
  ['float8', '-0', toExactNumber('-0')],
  ['float8', '-Infinity', '-Infinity'],
  ['real', '1.0000001', 1.0000001],
  ['boolean', 'false', false],
  ['text', '', ''],
  ['text', 'NULL \\ "é" \'😀\'\n', 'NULL \\ "é" \'😀\'\n'],
  ['char(4)', 'ab', 'ab  '],
  ['bpchar', 'ab  ', 'ab  '],
  ['bit(3)', '101', '101'],
  ['bytea', '\\x00ff5c27', 'AP9cJw=='],
  ['money', '12.34', '$12.34'],
  ['date', '2020-02-01', '2020-02-01'],
  ['date', '0044-03-15 BC', '0044-03-15 BC'],
  ['timestamp(6)', '2020-02-01 10:00:00.123456', '2020-02-01T10:00:00.123456'],
  ['timestamptz', '2020-02-01 01:00:00.000001+02', '2020-01-31T23:00:00.000001Z'],
  ['timestamptz', '1800-01-01 00:00:00+00', '1800-01-01T00:00:00Z'],
  ['timestamptz', 'infinity', 'infinity'],
  ['timetz', '10:00:00.5+05:45', '10:00:00.5+05:45'],
  ['interval', '-1 year +2 days -00:00:00.000001'],
  ['interval', '-1 days -02:00:00'],
  ['json', '{"b": 12345678901234567890,  "a": [ ]}', { b: toExactNumber('12345678901234567890'), a: [] }],
  ['jsonb', '"text"', 'text'],
  ['xml', '<?xml version="1.0"?><a  b="1"/>'],
  ['inet', '10.0.0.1', '10.0.0.1'],
  ['uuid', '0198c7a0-0000-7000-8000-000000000000', '0198c7a0-0000-7000-8000-000000000000'],
  ['point', '(0.1,0.30000000000000004)'],
  ['polygon', '((0,0),(1,1),(1,0))', '((0,0),(1,1),(1,0))'],
  ['tsvector', 'a:1 b:2', "'a':1 'b':2"],
  ['int4range', '[1,5)', '[1,5)'],
  ['tstzrange', '[2020-02-01 00:00+00,)'],
  [
    'int[]',
    '{{1,NULL},{3,4}}',
    [
      [1, null],
      [3, 4],
    ],
  ],
  ['int[]', '[0:1]={1,2}', '[0:1]={1,2}'],
  ['text[]', '{"",NULL,"NULL","a,\\"b\\\\"," {"}', ['', null, 'NULL', 'a,"b\\', ' {']],
  ['jsonb[]', '{"[1]","{}"}', [[1], {}]],
  ['bytea[]', '{"\\\\x00"}', ['AA==']],
  ['timestamptz[]', '{"2020-02-01 00:00+00"}', ['2020-02-01T00:00:00Z']],
  ['box[]', '{(1,1),(0,0);(2,2),(1,1)}', '{(1,1),(0,0);(2,2),(1,1)}'],
  ['mood', 'ok', 'ok'],
  ['mood[]', '{}', []],
  ['pair', '(,)', '(,)'],
  ['pair', '(2020-02-01,"a ""b""")'],
  ['small', '5', 5],
  ['small[]', '{5}', [5]],
  ['other.tag', 'abc', 'abc'],
];
const columnNames = VALUES.map((_value, index) => `c${index}`);
const SCHEMA = `CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (day date, note text);
  CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN small AS positive CHECK (VALUE < 10);
  CREATE SCHEMA other; CREATE DOMAIN other.tag AS varchar(3);
  CREATE TABLE kinds (id int PRIMARY KEY, ${VALUES.map(([type], index) => `c${index} ${type}`).join()});
  INSERT INTO kinds VALUES (1, ${VALUES.map(([, literal]) => `$v$${literal}$v$`).join()})`;
const NON_DEFAULT_SETTINGS = {
  TimeZone: `'Asia/Kolkata'`,
  DateStyle: `'SQL, DMY'`,
  IntervalStyle: 'sql_standard',
  extra_float_digits: '-3',
  bytea_output: 'escape',
  standard_conforming_strings: 'off',
  search_path: 'other',
  default_transaction_isolation: 'serializable',
};

describe.each([
  ['the default settings', {}],
  ['another zone', { TimeZone: `'America/St_Johns'`, bytea_output: 'escape', standard_conforming_strings: 'off' }],
  ['non-default settings', NON_DEFAULT_SETTINGS],
])('every type under %s', (_name, defaults) => {
  const openDatabase = async () => {
    const db = await postgres.createTarget(SCHEMA, { defaults });
    const readRowBytes = () =>
      db.query(`SELECT record_send(kinds), ${columnNames.map((name) => `${name}::text`).join()} FROM kinds`);
    return { db, readRowBytes };
  };

  it('is restored byte for byte by the undo of an update and of a delete', async () => {
    const { db, readRowBytes } = await openDatabase();
    const bytesBefore = await readRowBytes();

    const updateOutcome = await db.update('kinds', Object.fromEntries(columnNames.map((name) => [name, null])), {
      id: 1,
    });
    expect(await updateOutcome.undo()).toEqual(APPLIED_OUTCOME);
    expect(await readRowBytes()).toEqual(bytesBefore);
    expect(await (await db.delete('kinds', { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await readRowBytes()).toEqual(bytesBefore);
  });

  it('has an output value that is also valid as a payload and as a filter', async () => {
    const { db } = await openDatabase();
    const [sqlRow] = (await db.sql('SELECT * FROM public.kinds')).output.rows;
    const [row] = (await db.delete('kinds', { id: 1 })).output.rows;

    const casesWithOutput = VALUES.flatMap(([type, , output], index) =>
      output === undefined ? [] : [{ type, output, index }],
    );
    for (const { type, output, index } of casesWithOutput) {
      expect([type, row[`c${index}`], sqlRow[`c${index}`]]).toEqual([type, output, output]);
    }
    const copy = await db.insert('kinds', row);
    expect(stringifyJson(copy.output?.rows ?? copy)).toEqual(stringifyJson([row]));
    const inFilter = Object.fromEntries(columnNames.map((name) => [name, { $in: [row[name]] }]));
    expect(await db.update('kinds', { id: 1 }, row)).toMatchObject(APPLIED_OUTCOME);
    expect(await db.update('kinds', { id: 1 }, inFilter)).toMatchObject(APPLIED_OUTCOME);
    expect(await copy.undo()).toEqual(APPLIED_OUTCOME);
  });

  it('reports an undo conflict when a float8 changes in its last digit', async () => {
    const { db } = await openDatabase();
    const step = await db.insert('kinds', { id: 2, c3: 0.3 });
    await db.query('UPDATE kinds SET c3 = 0.30000000000000004');

    expect(await step.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
  });
});

it('does not truncate a value that is too long for its column', async () => {
  const db = await postgres.createTarget(SCHEMA);

  for (const type of ['char(4)', 'bit(3)', 'other.tag']) {
    const column = `c${VALUES.findIndex(([candidate]) => candidate === type)}`;
    expect(await db.insert('kinds', { id: 2, [column]: '10101' })).toMatchObject(
      matchFailure(/too long|does not match/),
    );
    expect(await db.delete('kinds', { [column]: 'abcde' })).toMatchObject({ kind: 'failed' });
  }
});

it("keeps the database's settings for the user's defaults, triggers and SQL", async () => {
  const db = await postgres.createTarget(
    `CREATE TABLE days (id int PRIMARY KEY, day date, zone text DEFAULT current_setting('TimeZone'),
       style text DEFAULT current_setting('DateStyle'));
     CREATE TABLE other_days (seen text);
     CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN INSERT INTO public.other_days VALUES (NEW.day::text); RETURN NULL; END';
     CREATE TRIGGER note AFTER INSERT ON days FOR EACH ROW EXECUTE FUNCTION note(); CREATE SCHEMA other`,
    { defaults: NON_DEFAULT_SETTINGS },
  );

  const insertOutcome = await db.insert('days', { id: 1, day: '01/02/2020' });
  const sqlStep = await db.sql(
    String.raw`SELECT day::text, 'a\';' AS quote, current_setting('transaction_isolation') AS level FROM public.days`,
  );

  expect(insertOutcome.output.rows).toEqual([{ id: 1, day: '2020-02-01', zone: 'Asia/Kolkata', style: 'SQL, DMY' }]);
  expect(sqlStep.output.rows).toEqual([{ day: '01/02/2020', quote: "a';", level: 'serializable' }]);
  expect(await db.query('TABLE other_days')).toEqual([{ seen: '01/02/2020' }]);
});

it('undoes a write under session settings that differ from those of the write', async () => {
  const db = await postgres.createTarget(SCHEMA);
  const insertOutcome = await db.insert('kinds', { ...(await db.sql('TABLE kinds')).output.rows[0], id: 2 });
  const options = encodeURIComponent('-c TimeZone=Asia/Tokyo -c DateStyle=German -c bytea_output=escape');
  const otherConnector = postgres.closeAfterTest(await connect(`${db.url}?options=${options}`));

  expect(await otherConnector.writer!.undo({ force: false }, insertOutcome.key)).toEqual(APPLIED_OUTCOME);
  expect(await db.dump('kinds')).toHaveLength(1);
});
