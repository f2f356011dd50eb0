import * as fc from 'fast-check';
import { buildCallStep, chainSteps } from '../support/steps.ts';

const buildReference = (path: string) => ({ $from: path });

/** Valid sagas that together use every request field. They access only the source "service" and the table "notes". */
const SAGAS = [
  {
    sagaId: 'id',
    name: 'name',
    timeoutMs: 1000,
    parameters: { id: 1, list: [1, 2], nested: { text: 'a' } },
    steps: chainSteps(
      { id: 'a', operation: 'insert', table: 'notes', payload: [{ text: buildReference('parameters.nested.text') }] },
      {
        id: 'b',
        operation: 'update',
        table: 'notes',
        setClauses: { n: { $increment: 1 } },
        filter: { id: buildReference('steps.a.row.id') },
        expectRows: { min: 1, max: 2 },
      },
      {
        id: 'c',
        operation: 'delete',
        table: 'notes',
        filter: { id: { $in: [buildReference('steps.a.row.id')] }, text: { $literal: 'a' } },
        optional: true,
      },
    ),
  },
  {
    startAt: '2020-01-01T00:00:00Z',
    parameters: { id: 1, list: [1, 2] },
    steps: chainSteps(
      buildCallStep('a', {
        actionUrl: '/a/{id}?q={id}',
        actionMethod: 'PUT',
        actionHeaders: { 'x-a': 'b' },
        actionBody: { id: buildReference('saga.id') },
        idempotent: true,
      }),
      buildCallStep('b', {
        forEach: buildReference('parameters.list'),
        concurrency: 2,
        when: { item: { $gt: 1 } },
        parameters: { id: buildReference('item') },
      }),
      {
        id: 'c',
        operation: 'rawsql',
        dataSource: 'shop',
        actionSql: 'SELECT @id::int',
        compensationSql: 'SELECT 1',
        pivot: true,
      },
      { id: 'd', operation: 'wait', durationMs: 1 },
    ),
  },
  {
    steps: [
      { id: 'w', operation: 'wait', signal: 'go', timeoutMs: 1 },
      buildCallStep('a', { compensationUrl: undefined, compensation: 'none' }),
    ],
  },
  { definition: 'defined', version: 1, parameters: { id: 1 } },
].map((saga) => JSON.stringify(saga));

const listPaths = (value: any, path: string[] = []): string[][] =>
  typeof value === 'object' && value !== null
    ? Object.keys(value).flatMap((key) => [[...path, key], ...listPaths(value[key], [...path, key])])
    : [];
const getValueAtPath = (value: any, path: string[]) => path.reduce((part, key) => part?.[key], value);

const MEMBERS = SAGAS.flatMap((text) =>
  listPaths(JSON.parse(text)).map((path) => ({ key: path.at(-1)!, value: getValueAtPath(JSON.parse(text), path) })),
);
const EDGE_CASE_VALUES = [
  null,
  '',
  ' ',
  '\0',
  '\ud800',
  'x'.repeat(300),
  -1,
  0,
  0.5,
  2 ** 31,
  1e308,
  true,
  [],
  {},
  [[]],
  [null],
  '{',
  '@',
  '%',
  '..',
  '9999-12-31T23:59:59Z',
  '0000-01-01',
  buildReference(''),
  buildReference('steps.a'),
  buildReference('steps.b.items.9'),
  buildReference('parameters.__proto__'),
  buildReference('item.0'),
];

const keyArbitrary = fc.constantFrom(
  ...new Set(MEMBERS.map((part) => part.key)),
  '__proto__',
  'constructor',
  'toString',
  '',
);
const valueArbitrary = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom<unknown>(...EDGE_CASE_VALUES) },
  { weight: 3, arbitrary: fc.constantFrom(...MEMBERS.map((part) => part.value)) },
  { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }) },
);
const editArbitrary = fc.record({
  position: fc.nat(),
  kind: fc.constantFrom('set', 'set', 'set', 'add', 'drop'),
  key: keyArbitrary,
  value: valueArbitrary,
});

/** Generates the JSON of a valid saga in which one or two members, at any depth, are replaced, added or deleted. */
export const mutatedSaga = fc
  .tuple(fc.constantFrom(...SAGAS), fc.array(editArbitrary, { minLength: 1, maxLength: 2 }), fc.uuid())
  .map(([text, edits, sagaId]) => {
    const saga = { ...JSON.parse(text), sagaId };
    for (const { position, kind, key: newKey, value: newValue } of edits) {
      const paths = listPaths(saga);
      const path = paths[position % paths.length]!;
      const parent = getValueAtPath(saga, path.slice(0, -1));
      const member = { value: structuredClone(newValue), enumerable: true, configurable: true, writable: true };
      if (kind === 'drop') delete parent[path.at(-1)!];
      else Object.defineProperty(parent, kind === 'add' ? newKey : path.at(-1)!, member);
    }
    return JSON.stringify(saga);
  });

const STATEMENTS = [
  "SELECT TOP ( 2 ) WITH TIES n , text + N'x' AS t FROM notes WHERE text LIKE '[a-c]%' AND n IN ( @ids ) ORDER BY n DESC",
  'WITH r ( i ) AS ( SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3 ) SELECT * FROM r a LEFT JOIN notes b ON a . i = b . id OPTION ( MAXRECURSION 9 )',
  'SELECT text , SUM ( n ) / COUNT ( * ) , RANK ( ) OVER ( ORDER BY MAX ( id ) ) FROM notes GROUP BY ROLLUP ( text ) HAVING MIN ( n ) > @id',
  "SELECT CONVERT ( varchar ( 10 ) , DATEADD ( day , n , '2024-02-29' ) , 112 ) , CAST ( 1.5 AS decimal ( 9 , 2 ) ) % 2 , FORMAT ( n , 'N2' ) FROM notes",
  "SELECT * FROM ( VALUES ( 1 , 'a' ) ) v ( n , k ) PIVOT ( MAX ( n ) FOR k IN ( [a] ) ) p CROSS APPLY OPENJSON ( '[1]' ) j ORDER BY 1 OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY",
  "SELECT CASE WHEN EXISTS ( SELECT 1 FROM notes i WHERE i . id = o . n ) THEN SUBSTRING ( text , 1 , 2 ) ELSE JSON_VALUE ( '{}' , '$.a' ) END FROM notes o",
].map((sql) => sql.split(' '));
const EDGE_CASE_TOKENS = [
  '',
  'NULL',
  '-',
  '0',
  '-1',
  '0x',
  '1e999',
  '2147483648',
  '9'.repeat(50),
  "'",
  "''",
  '[',
  '[]',
  '"',
  '/*',
  '--',
  ';',
  '@',
  '\ud800',
  "'\u0001'",
];
const tokenArbitrary = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(...STATEMENTS.flat()) },
  { weight: 4, arbitrary: fc.constantFrom(...EDGE_CASE_TOKENS) },
  { weight: 1, arbitrary: fc.string({ unit: 'binary' }) },
);

/** Generates a valid statement in which up to two tokens are replaced, added or deleted. */
export const mutatedSql = fc
  .tuple(fc.constantFrom(...STATEMENTS), fc.array(fc.tuple(fc.nat(), fc.nat(1), tokenArbitrary), { maxLength: 2 }))
  .map(([tokens, edits]) =>
    edits
      .reduce(
        (editedTokens, [position, deleteCount, token]) =>
          editedTokens.toSpliced(position % editedTokens.length, deleteCount, token),
        tokens,
      )
      .join(' '),
  );
