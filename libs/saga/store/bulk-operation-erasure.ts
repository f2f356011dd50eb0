import type { EntityManager } from 'typeorm';
import { canSeeTeam, type Principal } from '#auth';
import { MASK } from '#connector';
import type { BulkFailure } from './bulk-operation.repository.ts';

// Filters and failures are parsed here, because PostgreSQL cannot parse JSON with a NUL or an unpaired surrogate.

/** A saga that the current transaction has erased, with the name and the labels that it had. */
export interface ErasedSaga {
  /** The internal id that the saga had. */
  readonly id: string;
  readonly sagaId: string;
  readonly team: string;
  readonly name: string | null;
  readonly labels: readonly string[];
}

interface OperationRow {
  readonly id: string;
  readonly principal: Principal;
  readonly filter: { readonly name?: string; readonly label?: string | string[] };
}

interface FailureRow {
  readonly id: string;
  readonly ordinal: number;
  readonly failure: string;
}

const SAGA_ID_TERMINATOR = '",';
const SELECT_FAILURES = `
  SELECT operation AS id, ordinal, failure FROM kiwi_bulk_failures
  WHERE split_part(failure, '${SAGA_ID_TERMINATOR}', 1) = ANY ($1)`;

/** `= ANY` hashes the ids in `parameter`, whereas `&&` would compare each of them with each of up to 100,000 matches. */
function buildNoteCondition(parameter: string): string {
  return `EXISTS (SELECT FROM unnest(note_sagas) AS saga WHERE saga = ANY (${parameter}::uuid[]))`;
}

// The lock makes concurrent erasures check serially whether a saga with the value remains. It also covers the rows of
// `MASK_NOTES`, so that all rows are locked in one order.
const LOCK_OPERATIONS = `
  SELECT id, principal, filter FROM kiwi_bulk_operations
  WHERE ${buildNoteCondition('$2')}
    OR EXISTS (SELECT FROM unnest($1::text[]) AS value WHERE strpos(filter::text, value) > 0)
  ORDER BY id FOR NO KEY UPDATE`;

const MASK_NOTES = `UPDATE kiwi_bulk_operations SET note = $2, note_sagas = NULL WHERE ${buildNoteCondition('$1')}`;

const FIND_SAGA_BY_FIELD = {
  name: 'SELECT FROM kiwi_sagas WHERE team = $1 AND name = $2 LIMIT 1',
  label: 'SELECT FROM kiwi_saga_labels WHERE team = $1 AND label = $2 LIMIT 1',
};

/** Masks the values of `sagas` in the records of bulk operations. */
export async function eraseFromBulkOperations(manager: EntityManager, sagas: readonly ErasedSaga[]): Promise<void> {
  const ids = sagas.map(({ id }) => id);
  const values = new Set(sagas.flatMap(({ name, labels }) => (name === null ? labels : [name, ...labels])));
  const quotedValues = [...values].map((value) => JSON.stringify(value));
  const operations = await manager.query<OperationRow[]>(LOCK_OPERATIONS, [quotedValues, ids]);
  if (operations.length > 0) await manager.query(MASK_NOTES, [ids, MASK]);
  await maskFilters(manager, sagas, operations);
  await maskFailures(manager, sagas);
}

/** Masks a name or a label of `sagas` in a filter, once no other saga of the team has it. */
async function maskFilters(
  manager: EntityManager,
  sagas: readonly ErasedSaga[],
  operations: readonly OperationRow[],
): Promise<void> {
  for (const { id, principal, filter } of operations) {
    const isErased = async (field: 'name' | 'label', value: string): Promise<boolean> => {
      const saga = sagas.find(
        ({ team, name, labels }) =>
          canSeeTeam(principal, team) && (field === 'name' ? name === value : labels.includes(value)),
      );
      return !!saga && (await manager.query<object[]>(FIND_SAGA_BY_FIELD[field], [saga.team, value])).length === 0;
    };
    const labels = [filter.label ?? []].flat();
    for (const [index, label] of labels.entries()) if (await isErased('label', label)) labels[index] = MASK;
    const name = filter.name !== undefined && (await isErased('name', filter.name)) ? MASK : filter.name;
    const maskedText = JSON.stringify({ ...filter, name, label: Array.isArray(filter.label) ? labels : labels[0] });
    if (maskedText !== JSON.stringify(filter))
      await manager.query('UPDATE kiwi_bulk_operations SET filter = $2 WHERE id = $1', [id, maskedText]);
  }
}

/** Masks the messages of the failures of `sagas`, which can quote their values. */
async function maskFailures(manager: EntityManager, sagas: readonly ErasedSaga[]): Promise<void> {
  const prefixes = sagas.map(({ sagaId }) => JSON.stringify({ sagaId, code: '' }).split(SAGA_ID_TERMINATOR)[0]);
  for (const { id, ordinal, failure: text } of await manager.query<FailureRow[]>(SELECT_FAILURES, [prefixes])) {
    const failure = JSON.parse(text) as BulkFailure;
    if (!sagas.some(({ sagaId, team }) => sagaId === failure.sagaId && team === (failure.team ?? team))) continue;
    await manager.query('UPDATE kiwi_bulk_failures SET failure = $3 WHERE operation = $1 AND ordinal = $2', [
      id,
      ordinal,
      JSON.stringify({ ...failure, message: MASK }),
    ]);
  }
}
