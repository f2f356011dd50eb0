import { buildCallStep, buildRejectedStep } from '../../support/steps.ts';
import { listSagaIds, runCli, stack } from './environment.ts';

/** Follows `nextCursor` through pages of two sagas. */
async function listAllSagaIds(query: string) {
  const sagaIds: string[] = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await stack.api.requestOk('GET', `/api/sagas?${query}&limit=2${cursor && `&cursor=${cursor}`}`);
    sagaIds.push(...page.sagas.map(({ sagaId }: any) => sagaId));
    cursor = page.nextCursor;
  }
  return sagaIds;
}

describe('a search', () => {
  const createdAts: string[] = [];
  // The saga `s4` is compensated, and `s0` writes to both tables.
  beforeAll(async () => {
    const { url } = await stack.createDatabase(
      'CREATE TABLE evens (id int PRIMARY KEY); CREATE TABLE odds (id int PRIMARY KEY)',
    );
    await stack.api.addDatabase('numbers', url);
    for (let id = 0; id < 7; id++) {
      const tables = id === 0 ? ['evens', 'odds'] : [id % 2 ? 'odds' : 'evens'];
      const steps = [
        ...tables.map((table) => ({ id: table, operation: 'insert', table, payload: { id } })),
        ...(id === 4 ? [buildRejectedStep('evens')] : []),
      ];
      const labels = { suite: 'search', half: id < 4 ? 'first' : 'second', id: `${id}` };
      createdAts.push((await stack.api.run({ sagaId: `s${id}`, labels, steps })).createdAt);
    }
  });

  it.each([
    ['label=id:3', 's3'],
    ['label=id:30', ''],
    ['label=suite:search', 's6 s5 s4 s3 s2 s1 s0'],
    ['label=suite:search&label=half:second', 's6 s5 s4'],
    ['table=EVENS', 's6 s4 s2 s0'],
    ['table=odds', 's5 s3 s1 s0'],
    ['table=missing', ''],
    ['table=evens&label=half:first', 's2 s0'],
    ['table=evens&status=succeeded', 's6 s2 s0'],
    ['table=evens&status=Compensated,running', 's4'],
    ['label=half:second&status=compensated&status=succeeded', 's6 s5 s4'],
    ['label=suite:search&search=s1', 's1'],
  ])('for %s returns "%s"', async (query, expectedIds) => {
    expect((await listAllSagaIds(query)).join(' ')).toBe(expectedIds);
  });

  it('includes both bounds of a period', async () => {
    const period = `from=${createdAts[2]}&to=${createdAts[4]}`;

    expect(await listAllSagaIds(`table=evens&${period}`)).toEqual(['s4', 's2']);
    expect(await listAllSagaIds(`label=suite:search&${period}`)).toEqual(['s4', 's3', 's2']);
  });

  it('by table finds each of many concurrent sagas', async () => {
    const sagaIds = await Promise.all(
      Array.from({ length: 30 }, (_, index) =>
        stack.api.submit({ steps: [{ id: 'row', operation: 'insert', table: 'odds', payload: { id: 100 + index } }] }),
      ),
    );

    expect(await listSagaIds('table=odds&limit=30')).toEqual(sagaIds.sort().reverse());
  });

  it('treats labels as text, and the CLI sets and shows them', async () => {
    const label = `__proto__:a:b,'"%_\\{é}`;

    await runCli(`saga run - --id text --label ${label}`, JSON.stringify([buildCallStep('ping')]));

    const { text } = await stack.api.get(`/api/sagas?label=${encodeURIComponent(label)}`);
    expect(text).toContain(`"labels":{"__proto__":${JSON.stringify(label.slice('__proto__:'.length))}}`);
    expect((await runCli(`saga list --label ${label} --status running,succeeded`)).stdout).toContain(label);
    expect((await runCli('saga show text')).stdout).toContain(label);
  });

  it.each(
    [
      { orderId: 1042 },
      { 'a:b': 'c' },
      { '': 'c' },
      { note: 'two\nlines' },
      ['a'],
      Object.fromEntries(Array.from({ length: 21 }, (_, index) => [`key${index}`, 'value'])),
    ].map((labels) => ({ labels })),
  )('rejects invalid labels (%#)', async ({ labels }) => {
    const { body } = await stack.api.post('/api/sagas', { labels, steps: [buildCallStep('ping')] });

    expect(body).toMatchObject({ status: 422, errors: [{ code: 'INVALID_FIELD', pointer: '/labels' }] });
  });

  it.each(['label=orderId', 'label=:1', 'label=a:%00', 'status=running,done', 'status='])(
    'rejects %s',
    async (query) => {
      expect((await stack.api.get(`/api/sagas?${query}`)).body).toMatchObject({ status: 422, code: 'INVALID_FIELD' });
    },
  );
});
