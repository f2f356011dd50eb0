import { COLUMNS, type Step, type TableName } from './random-case.ts';

type Row = Record<string, any>;
/** Rows keyed by table and id, as in `parents 1`. */
export type Rows = Map<string, Row>;

/** A committed step, with all rows before and after it. `matchedIds` are the rows of its own table that it wrote. */
export interface CommittedStep {
  step: Step;
  matchedIds: number[];
  before: Rows;
  after: Rows;
}

export async function readRows(runQuery: (sql: string) => Promise<Row[]>): Promise<Rows> {
  const rows: Rows = new Map();
  for (const table of Object.keys(COLUMNS) as TableName[]) {
    for (const row of await runQuery(`SELECT ${COLUMNS[table].join()} FROM ${table}`))
      rows.set(`${table} ${row.id}`, { ...row });
  }
  return rows;
}

/** Applies each step's row changes, those of its triggers and cascades included. Increments count as differences. */
export function replaySteps(initialRows: Rows, steps: readonly CommittedStep[]): Rows {
  const rows = structuredClone(initialRows);
  for (const { step, matchedIds, before, after } of steps) {
    for (const key of before.keys()) if (!after.has(key)) rows.delete(key);
    for (const [key, writtenRow] of after) {
      const [rowBefore, row] = [before.get(key), rows.get(key)];
      const isMatched = matchedIds.some((id) => key === `${step.table} ${id}`);
      // A row that an upsert matched must exist afterwards, even if its insert belongs to a saga that failed.
      if (!rowBefore || (!row && isMatched && step.kind === 'upsert')) rows.set(key, { ...writtenRow });
      if (!rowBefore || !row) continue;
      const set = isMatched ? getSetClauses(step, writtenRow.id) : {};
      for (const column of Object.keys(writtenRow)) {
        const isIncrement = column === 'total' || set[column]?.$increment !== undefined;
        if (isIncrement) row[column] += writtenRow[column] - rowBefore[column];
        else if (column in set || writtenRow[column] !== rowBefore[column]) row[column] = writtenRow[column];
      }
    }
  }
  return rows;
}

function getSetClauses(step: Step, id: number): Row {
  if (step.kind === 'upsert') return step.set ?? step.rows.find((row) => row.id === id)!;
  return step.kind === 'update' ? step.set : {};
}
