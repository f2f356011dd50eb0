import { ExactNumber } from '#json';
import { APPLIED_OUTCOME, matchFailure, createStepRunner } from '../../drivers/postgres/target.ts';
import type { Api } from '../../support/api.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerSource } from '../register.ts';
import type { QdrantFixture } from './qdrant.ts';

const VECTOR_CONFIG = { size: 2, distance: 'Dot' };

/** Defines the tests specific to Qdrant. */
export function defineQdrantCases(
  { load, connect, adapter }: TestEnvironment<QdrantFixture>,
  getApi: () => Promise<Api>,
) {
  it('finds the nearest points of the whole collection, with a score that is higher when nearer', async () => {
    const { source, createCollection } = await load([]);
    const vectors = { text: { size: 2, distance: 'Dot' }, location: { size: 2, distance: 'Euclid' } };
    const points = [1, 2, 3].map((id) => ({
      id,
      vector: { text: [id, 0], location: [0, id] },
      payload: { score: 10 * id },
    }));
    const sourceName = await createCollection('neighbours', vectors, points);
    const tables = ['text', 'location'].map((tableName) => ({
      tableName,
      sourceName,
      options: { vectorColumn: tableName },
    }));
    const { query } = await registerSource(await getApi(), adapter.driver, source, tables);
    const queryRows = async (sql: string, parameters?: object) => (await query(sql, true, parameters)).rows;

    expect(
      await queryRows('SELECT id, score, [payload.score] AS own FROM #text WHERE id < 3', { vector: [1, 0], k: 2 }),
    ).toEqual([{ id: 2, score: 2, own: 20 }]);
    expect(
      await queryRows('SELECT id, score, location FROM #location ORDER BY score DESC', { vector: [0, -1], k: 2 }),
    ).toEqual([
      { id: 1, score: -2, location: [0, 1] },
      { id: 2, score: -3, location: [0, 2] },
    ]);
    expect(await queryRows('SELECT score FROM #text WHERE id = 1')).toEqual([{ score: null }]);
    await expect(queryRows('SELECT id FROM #text', { vector: [1] })).rejects.toThrow(/422.*has 1 numbers/);
  });

  it('undoes writes of vectors that the server normalizes, and preserves 1.0 as a float', async () => {
    const sourceFixture = await load([]);
    const payload = { weight: new ExactNumber('1.0') };
    const point = { id: new ExactNumber('18446744073709551615'), vector: [0.6, 0.8], payload };
    const name = await sourceFixture.createCollection('scaled', { size: 2, distance: 'Cosine' }, [point]);
    const db = createStepRunner(await connect(sourceFixture));
    const dumpBefore = await sourceFixture.dump!('scaled');
    const weightFilter = { weight: { $gte: 1 } };

    const steps = [
      await db.insert(name, { vector: [3, 4], weight: 2 }),
      await db.update(name, { vector: [0, 5] }, weightFilter),
      await db.delete(name, weightFilter),
    ];

    expect(steps[1]!.output.rows).toMatchObject([{ vector: [0, 1] }, { vector: [0, 1] }]);
    expect(await db.insert(name, { vector: [1] })).toMatchObject(matchFailure(/returned status 400/));
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await sourceFixture.dump!('scaled')).toEqual(dumpBefore);
  });

  it('undoes writes of a double that the server stores with an error of one ULP', async () => {
    const sourceFixture = await load([]);
    const ratio = 0.09144338512092887;
    const name = await sourceFixture.createCollection('doubles', VECTOR_CONFIG, [
      { id: 1, vector: [0, 1], payload: { ratio, label: 'a' } },
    ]);
    const db = createStepRunner(await connect(sourceFixture));
    const dumpBefore = await sourceFixture.dump!('doubles');

    expect(await (await db.insert(name, { id: 2, vector: [0, 1], ratio })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await db.update(name, { label: null }, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await sourceFixture.dump!('doubles')).toEqual(dumpBefore);

    const steps = [await db.update(name, { ratio: 0.5 }, { id: 1 }), await db.update(name, { ratio }, { id: 1 })];
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await sourceFixture.readNumbers!('doubles', 'ratio')).toEqual([expect.closeTo(ratio, 15)]);
  });

  it('discovers, queries and updates a collection whose max_query_limit is 100', async () => {
    const sourceFixture = await load([]);
    const points = Array.from({ length: 250 }, (_, id) => ({ id, vector: [0, 1], payload: { quantity: id } }));
    const strictMode = { strict_mode_config: { enabled: true, max_query_limit: 100 } };
    const sourceName = await sourceFixture.createCollection('strict', VECTOR_CONFIG, points, strictMode);
    const { query } = await registerSource(await getApi(), adapter.driver, sourceFixture.source, [
      { tableName: 't', sourceName } as any,
    ]);

    const step = await createStepRunner(await connect(sourceFixture)).update(
      sourceName,
      { quantity: 0 },
      { quantity: 249 },
    );

    expect(step.output.rowCount).toBe(1);
    expect((await query('SELECT COUNT(*) AS total, MAX(quantity) AS highest FROM #t')).rows).toEqual([
      { total: 250, highest: 248 },
    ]);
  });

  it('describes a collection with custom sharding as read-only', async () => {
    const sourceFixture = await load([]);
    const name = await sourceFixture.createCollection('sharded', VECTOR_CONFIG, [], { sharding_method: 'custom' });

    expect(await (await connect(sourceFixture)).describeTable(name, 'Table')).toMatchObject({ isWritable: false });
  });
}
