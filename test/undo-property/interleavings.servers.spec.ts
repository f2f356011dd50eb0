import assert from 'node:assert';
import { mariaDb } from '../conformance/mysql.ts';
import { postgres } from '../conformance/postgres.ts';
import { sqlite } from '../conformance/sqlite.ts';
import { type SqlSuite, useSqlSuite } from '../conformance/sql-adapter.ts';
import { createTriggerBuilder } from '../conformance/triggers.ts';
import { createStepRunner } from '../drivers/postgres/target.ts';
import { type SeededRandom, createSeededRandom } from '../support/seeded-random.ts';
import { generateSchema, generateStep, RESET_SQL, type Step } from './random-case.ts';
import { type CommittedStep, readRows, replaySteps } from './replay.ts';

const CASES_PER_SCHEMA = 10;
const CASE_COUNT = Number(process.env.UNDO_RUNS ?? 100);
const FIRST_SEED = Number(process.env.UNDO_SEED ?? 1);
const SEEDS = Array.from({ length: Math.ceil(CASE_COUNT / CASES_PER_SCHEMA) }, (_, index) => FIRST_SEED + index);

type Database = Awaited<ReturnType<SqlSuite['createDatabase']>>;

function createSaga(db: Database, random: SeededRandom, sagaNumber: number) {
  return {
    name: sagaNumber,
    client: createStepRunner(db.connector),
    pendingSteps: Array.from({ length: 1 + random.nextInt(3) }, () => generateStep(random)),
    appliedSteps: [] as any[],
    isFailing: random.nextBoolean(0.6),
    isFinished: false,
    /** Whether the last undo reported a conflict and no other saga has progressed since. */
    isBlocked: false,
  };
}

function runStep({ client }: ReturnType<typeof createSaga>, step: Step) {
  if (step.kind === 'insert') return client.insert(step.table, step.row);
  if (step.kind === 'upsert') return client.upsert(step.table, step.rows, step.set);
  return step.kind === 'update'
    ? client.update(step.table, step.set, step.filter)
    : client.delete(step.table, step.filter);
}

/**
 * Interleaves the steps and undos of several sagas, and retries a conflicting undo whenever another saga has
 * progressed.
 */
async function runCase(db: Database, random: SeededRandom) {
  await db.query(RESET_SQL);
  const initialRows = await readRows(db.query);
  const sagas = Array.from({ length: 2 + random.nextInt(3) }, (_, sagaNumber) => createSaga(db, random, sagaNumber));
  const listUnfinishedIds = () =>
    sagas.flatMap((saga) => (saga.isFinished ? [] : (saga.appliedSteps[0]?.key.saga ?? [])));
  const isSagaUnfinished = async (id: string) => listUnfinishedIds().includes(id);
  const committedSteps: (CommittedStep & { saga: (typeof sagas)[number] })[] = [];
  const log: string[] = [];
  let [hasGap, undoCount] = [false, 0];

  for (
    let readySagas = sagas;
    readySagas.length > 0;
    readySagas = sagas.filter((saga) => !saga.isFinished && !saga.isBlocked)
  ) {
    const saga = random.pickItem(readySagas);
    const step = saga.pendingSteps.shift();
    if (step) {
      const rowsBefore = await readRows(db.query);
      const outcome = await runStep(saga, step);
      log.push(`${saga.name}: ${JSON.stringify(step)} ${outcome.message ?? ''}`);
      if (outcome.kind !== 'applied') continue;
      saga.appliedSteps.push(outcome);
      const matchedIds = outcome.output.rows.map(({ id }: any) => id);
      committedSteps.push({ saga, step, matchedIds, before: rowsBefore, after: await readRows(db.query) });
    } else if (saga.isFailing && saga.appliedSteps.length > 0) {
      const outcome = await saga.appliedSteps.at(-1).undo({ isSagaUnfinished });
      log.push(`${saga.name}: undo ${outcome.message ?? outcome.unrestored?.message ?? ''}`);
      assert(outcome.kind === 'applied' || outcome.kind === 'conflict', outcome.message);
      saga.isBlocked = outcome.kind === 'conflict';
      if (saga.isBlocked) continue;
      saga.appliedSteps.pop();
      hasGap ||= outcome.unrestored !== undefined;
      undoCount++;
    } else saga.isFinished = true;
    for (const otherSaga of sagas) otherSaga.isBlocked = false;
  }
  hasGap ||= sagas.some((saga) => saga.isBlocked);
  const expected = replaySteps(
    initialRows,
    committedSteps.filter(({ saga }) => !saga.isFailing),
  );
  return { hasGap, undoCount, log, expected, actual: await readRows(db.query) };
}

describe.each([postgres, mariaDb, sqlite])('interleaved sagas on $name', (adapter) => {
  const { createDatabase } = useSqlSuite(adapter);
  let checkedCount = 0;

  it.each(SEEDS)("leave only the succeeded sagas' changes unless there is a gap (UNDO_SEED=%i)", async (seed) => {
    const random = createSeededRandom(seed);
    const schema = generateSchema(random, createTriggerBuilder(adapter));
    const db = await createDatabase(schema);

    for (let index = 0; index < CASES_PER_SCHEMA; index++) {
      const { hasGap, undoCount, log, expected, actual } = await runCase(db, random);
      if (hasGap) continue;
      if (undoCount > 0) checkedCount++;
      const context = `${schema}\n${log.join('\n')}`;
      expect({ context, rows: actual }).toEqual({ context, rows: expected });
    }
    // MariaDB's catalog queries open the tables of every database.
    if (adapter === mariaDb) await db.query(`DROP DATABASE ${new URL(db.url).pathname.slice(1)}`);
  });

  it('undo steps without a gap in many cases', () => {
    expect(checkedCount).toBeGreaterThan(CASE_COUNT / 4);
  });
});
