import {
  APPLIED_OUTCOME,
  matchFailure,
  createAttemptContext,
  buildSqlCommand,
  createStepRunner,
} from '../drivers/postgres/target.ts';
import { startRelay } from '../drivers/postgres/relay.ts';
import { buildRow, TEXT } from './fixtures.ts';
import { defineRequestCases } from './requests.ts';
import type { SqlSuite } from './sql-adapter.ts';

export const STOCK_SQL = `CREATE TABLE stock (sku varchar(9) PRIMARY KEY, quantity int CHECK (quantity >= 0), note text);
  INSERT INTO stock VALUES ('a', 10, NULL), ('b', 20, 'x')`;

export const readQuantities = async (db: { query: (text: string) => Promise<any[]> }) =>
  (await db.query('SELECT quantity FROM stock ORDER BY sku')).map(({ quantity }) => quantity);

/** Returns the DDL of a table `kinds` with a column `c0`, `c1`… for each of `columnTypes`. */
export function buildTypesTableSql(columnTypes: readonly (readonly [string, ...unknown[]])[]) {
  return `CREATE TABLE kinds (id int PRIMARY KEY, ${columnTypes.map(([type], index) => `c${index} ${type}`).join(', ')})`;
}

export function defineWriteCases(suite: SqlSuite) {
  const { adapter, createDatabase, itIfSupported, connect, closeAfterTest } = suite;
  const decrementClauses = { quantity: { $increment: -3 } };

  describe('a request', () => {
    defineRequestCases(suite);
  });

  describe('values', () => {
    it('that have no exact form in JSON are identical after an undo', async () => {
      const columnTypes = adapter.edgeCaseValues;
      const db = await createDatabase(buildTypesTableSql(columnTypes));
      await db.insert('kinds', [{ id: 1 }, { id: 2 }, { id: 3 }]);
      const assignments = adapter.edgeCaseValues.map(([, value], index) => `c${index} = ${value}`);
      await db.query(`UPDATE kinds SET ${assignments.join(', ')} WHERE id < 3`);
      const dumpBefore = await db.dump('kinds');

      for (const id of [1, { $gte: 1 }]) {
        for (const runWrite of [
          () => db.update('kinds', buildRow(columnTypes.map(() => null)), { id }),
          () => db.delete('kinds', { id }),
        ]) {
          const step = await runWrite();
          expect(await db.dump('kinds')).not.toEqual(dumpBefore);
          expect(await step.undo()).toEqual(APPLIED_OUTCOME);
          expect(await db.dump('kinds')).toEqual(dumpBefore);
        }
      }
    });

    it('stay text, in a filter and as a parameter', async () => {
      const db = await createDatabase(STOCK_SQL);

      expect(await db.delete('stock', { sku: 0 })).toMatchObject(matchFailure(/matched 0 rows/));
      expect(await db.delete('stock', { sku: "' OR ''='" })).toMatchObject(matchFailure(/matched 0 rows/));
      const step = await db.sql(
        `UPDATE stock SET note = @note, quantity = quantity -@n WHERE sku = @sku; -- @unused;
        SELECT note, quantity, '@x;' AS mark FROM stock WHERE sku = @sku`,
        { note: TEXT, sku: 'a', n: -1 },
      );

      expect(step.output).toEqual({ rowCount: 1, rows: [{ note: TEXT, quantity: 11, mark: '@x;' }] });
    });
  });

  describe('a write', () => {
    it('returns generated values for rows that specify different columns', async () => {
      const db = await createDatabase(`CREATE TABLE t (id ${adapter.sql.serial}, n int DEFAULT 7)`);

      const step = await db.insert('t', [{ n: 1 }, { n: 2 }, {}, {}]);

      expect(step.output.rows).toEqual([1, 2, 7, 7].map((n, index) => ({ id: index + 1, n })));
      expect(await step.undo()).toEqual(APPLIED_OUTCOME);
      expect(await db.dump('t')).toEqual([[]]);
    });

    it('is rolled back entirely when it violates a constraint or a limit', async () => {
      const db = await createDatabase(STOCK_SQL, { maxUndoRows: 1 });
      const allRowsFilter = { quantity: { $gt: 0 } };

      expect(await db.update('stock', { quantity: { $increment: -11 } }, { sku: 'a' })).toMatchObject(
        matchFailure(/constraint/i),
      );
      expect(await db.insert('stock', { sku: 'a' })).toMatchObject(matchFailure(/duplicate|unique/i));
      expect(await db.update('stock', decrementClauses, allRowsFilter)).toMatchObject(matchFailure(/more than 1 rows/));
      expect(await db.sql('DELETE FROM stock', {}, { min: 1, max: 1 })).toMatchObject(matchFailure(/matched 2 rows/));
      expect(await db.sql('DELETE FROM stock; COMMIT')).toMatchObject(matchFailure(/one transaction/));
      expect(await db.sql('DELETE FROM stock; SELECT nothing_such FROM stock')).toMatchObject(
        matchFailure(/nothing_such/),
      );

      expect(await readQuantities(db)).toEqual([10, 20]);
    });

    it('needs no key when it has no undo', async () => {
      const db = await createDatabase('CREATE TABLE log (n int)');
      const noUndoOptions = { undoable: false };

      expect(await db.insert('log', { n: 1 })).toMatchObject(matchFailure(/no key/));
      expect((await db.insert('log', [{ n: 1 }, { n: 2 }], noUndoOptions)).output.rowCount).toBe(2);
      expect((await db.update('log', { n: 2 }, { n: { $in: [1, 2, null] } }, noUndoOptions)).output.rowCount).toBe(2);
      expect((await db.delete('log', { n: 2 }, noUndoOptions)).output).toEqual({
        rowCount: 2,
        rows: [{ n: 2 }, { n: 2 }],
      });
    });

    it('is rejected when the declared key is not unique', async () => {
      const db = await createDatabase('CREATE TABLE log (id int, n int); INSERT INTO log VALUES (1, 1), (1, 2)');
      const log = { ...(await db.getTableSchema('log')), key: ['id'] };
      const dumpBefore = await db.dump('log');

      expect(await db.update(log, { n: 3 }, { n: 1 })).toMatchObject(matchFailure(/does not uniquely identify/));
      expect(await db.insert(log, { id: 1, n: 3 })).toMatchObject(matchFailure(/does not uniquely identify/));

      expect(await db.dump('log')).toEqual(dumpBefore);
    });

    itIfSupported('procedures')('calls a procedure once, and returns its OUT parameters', async () => {
      const db = await createDatabase(`${STOCK_SQL}; ${adapter.sql.procedure}`);

      const step = await db.call('take', { item: 'a', amount: 4 });

      expect(step.output.out).toEqual({ rest: 6 });
      expect(await readQuantities(db)).toEqual([6, 20]);
    });

    it('times out while another transaction locks the row, and never commits', async () => {
      const db = await createDatabase(STOCK_SQL);
      const command = await db.commands.update('stock', decrementClauses, { sku: 'a' });
      await db.writer.prepare();
      const otherClient = await db.connectClient();
      await otherClient.query("BEGIN; UPDATE stock SET quantity = 11 WHERE sku = 'a'");
      const key = createAttemptContext(300);

      expect((await db.writer.write(command, key)).kind).toMatch(/not_applied|unknown/);
      await otherClient.query('COMMIT');

      expect(await db.writer.resolveInDoubtWrite({ ...key, timeoutMs: 10_000 })).toMatchObject(
        matchFailure(/never happened/),
      );
      expect(await readQuantities(db)).toEqual([11, 20]);
    });
  });

  describe('exactly once', () => {
    it('rejects SQL whose compensation ran first', async () => {
      const db = await createDatabase(STOCK_SQL);
      const key = createAttemptContext();

      await db.writer.undo({ force: false, command: buildSqlCommand('UPDATE stock SET quantity = 0') }, key);

      expect(await db.run(buildSqlCommand('DELETE FROM stock'), key)).toMatchObject(
        matchFailure(/a tombstone now prevents it from committing/),
      );
      expect(await readQuantities(db)).toEqual([10, 20]);
    });

    itIfSupported('network')(
      'resolves a lost commit response with receipts, and reports unknown without them',
      async () => {
        const db = await createDatabase(STOCK_SQL);
        const relay = closeAfterTest(await startRelay(db.url));
        const url = `${relay.url}?sslmode=disable`;
        const commit = /COMMIT(?!TED)/;
        const text = "UPDATE stock SET quantity = quantity - 3 WHERE sku = 'a'";

        relay.dropReplyTo(commit, 'reset');
        expect(await createStepRunner(await connect(url)).sql(text)).toMatchObject(APPLIED_OUTCOME);
        expect(await readQuantities(db)).toEqual([7, 20]);

        relay.dropReplyTo(commit, 'reset');
        const runnerWithoutReceipts = createStepRunner(await connect(url, { options: { receipts: false } }));
        expect(await runnerWithoutReceipts.sql(text)).toMatchObject({ kind: 'unknown' });
        expect(await readQuantities(db)).toEqual([4, 20]);
      },
    );

    it('orders the writes to one row as they commit, also without receipts', async () => {
      const db = await createDatabase(STOCK_SQL, { options: { receipts: false } });
      await db.getTableSchema('stock');

      const steps = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => db.update('stock', { quantity: n }, { sku: 'a' })));

      expect(db.writer.guarantee).toBe('at_most_once');
      for (const step of steps.sort((a, b) => b.order - a.order)) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
      expect(await readQuantities(db)).toEqual([10, 20]);
    });

    itIfSupported('DDL')('recreates the receipts table after it is dropped', async () => {
      const db = await createDatabase(STOCK_SQL);
      const firstStep = await db.update('stock', decrementClauses, { sku: 'a' });

      await db.query('DROP TABLE kiwi_saga_receipts');

      expect(await db.update('stock', decrementClauses, { sku: 'b' })).toMatchObject(APPLIED_OUTCOME);
      expect(await firstStep.undo()).toMatchObject(matchFailure(/receipt of the write is missing/));
    });
  });
}
