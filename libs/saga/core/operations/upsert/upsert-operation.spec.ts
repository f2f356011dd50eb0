import type { TableSchema } from '#connector';
import type { JsonObject } from '#json';
import type { CatalogView } from '../../model/catalog-view.ts';
import type { SagaRequest } from '../../model/request.ts';
import { planSaga } from '../../planner/plan.ts';

const ROW = { email: 'ada@example.com', visits: 1 };
const STEP = { id: 'save', operation: 'upsert', table: 'customers', conflictColumns: ['email'], payload: ROW };
const FIRST_OUTPUT = { $from: 'steps.first.row.email' };

interface Overrides {
  readonly schema?: Partial<TableSchema>;
  readonly supportsUpsert?: boolean;
  readonly parameters?: JsonObject;
}

/** Plans an upsert with `fields` after a valid one, and returns its issues. */
function listIssues(fields: object, { schema, supportsUpsert = true, parameters }: Overrides = {}) {
  const writer = { guarantee: 'exactly_once', supportsUpsert };
  const source = { name: 'shop', connector: { location: 'shop', writer } };
  const columns = ['id', 'email', 'visits'].map((name) => ({ name, type: 'string' }));
  const tableSchema = { isWritable: true, key: ['id'], uniqueKeys: [['id'], ['email']], columns, ...schema };
  const table = { name: 'customers', kind: 'Table', source, schema: tableSchema };
  const catalog = { sources: [source], tables: [table], findSource: () => source, findTable: () => table };
  const steps = [
    { ...STEP, id: 'first' },
    { ...STEP, ...fields },
  ];
  const request = { steps, parameters } as SagaRequest;
  return planSaga({ sagaId: 'order-1', request, maxSteps: 10 }, catalog as unknown as CatalogView)
    .issues.filter(({ pointer }) => pointer!.startsWith('/steps/1'))
    .map((issue) => ({ ...issue, pointer: issue.pointer!.slice('/steps/1'.length) }));
}

it.each<[string, object]>([
  ['column names in another letter case', { conflictColumns: ['EMAIL'], payload: { Email: 'a' } }],
  ['the key as the default', { conflictColumns: undefined, payload: [{ id: 1 }, { id: 2 }] }],
  ['an increment', { setClauses: { visits: { $increment: 1 } } }],
  ['empty setClauses', { setClauses: {} }],
  ['rows that are not known yet', { payload: { $from: 'steps.first.rows' } }],
  ['conflict values that are not known yet', { payload: [{ email: FIRST_OUTPUT }, { email: FIRST_OUTPUT }] }],
])('accepts %s', (_description, fields) => {
  expect(listIssues(fields)).toEqual([]);
});

it.each<[string, string, RegExp, object]>([
  ['UNKNOWN_COLUMN', '/conflictColumns/0', /no column "emial"/, { conflictColumns: ['emial'] }],
  ['INVALID_FIELD', '/conflictColumns', /at least one column/, { conflictColumns: [] }],
  ['INVALID_FIELD', '/conflictColumns', /only once/, { conflictColumns: ['email', 'EMAIL'] }],
  ['INVALID_FIELD', '/conflictColumns', /constraint on \(email, visits\)/, { conflictColumns: ['email', 'visits'] }],
  ['INVALID_FIELD', '/payload', /Row 0 .* "email"/, { payload: { email: null } }],
  ['INVALID_FIELD', '/payload/1', /Row 1 .* "email"/, { payload: [ROW, { visits: 1 }] }],
  ['INVALID_FIELD', '/payload', /non-null scalar/, { payload: { email: ['a'] } }],
  ['INVALID_FIELD', '/payload/2', /Rows 0 and 2 .* same \(email\)/, { payload: [ROW, { email: 'b' }, ROW] }],
  ['INVALID_FIELD', '/setClauses/EMAIL', /cannot set "email"/, { setClauses: { visits: 1, EMAIL: 'b' } }],
  ['INVALID_FIELD', '/setClauses/id', /cannot set "id"/, { setClauses: { id: 2 } }],
  ['INVALID_REFERENCE', '/payload/visits', /\$increment/, { payload: { ...ROW, visits: { $increment: 1 } } }],
])('reports %s at %s: %s', (code, pointer, detail, fields) => {
  expect(listIssues(fields)).toMatchObject([{ code, pointer, detail: expect.stringMatching(detail) }]);
});

it('checks the rows of a parameter', () => {
  expect(listIssues({ payload: { $from: 'parameters.rows' } }, { parameters: { rows: [ROW, ROW] } })).toMatchObject([
    { pointer: '/payload', detail: 'Rows 0 and 1 of the payload have the same (email).' },
  ]);
});

it('lists the unique keys in the hint for conflictColumns that are not one', () => {
  expect(listIssues({ conflictColumns: ['visits'] })[0]!.hint).toBe(
    'Set "conflictColumns" to one of (id), (email). Or create a unique constraint, and PUT /api/capabilities/customers to record it.',
  );
});

it('leaves the constraint check to the writer if the schema has no unique keys recorded', () => {
  expect(listIssues({ conflictColumns: ['visits'] }, { schema: { uniqueKeys: undefined } })).toEqual([]);
});

it('rejects a source without transactions', () => {
  expect(listIssues({}, { supportsUpsert: false })).toMatchObject([{ code: 'READ_ONLY_TABLE', pointer: '/operation' }]);
});
