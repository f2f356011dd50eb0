// Compiles filters and sorts to JavaScript functions on fetched rows. Each returns undefined if it needs DuckDB.
import { isSourceCollation, type Operator } from '#connector';
import { type Sort, unwrapCollationKey } from '#tsql';
import type { Condition } from './conditions.ts';
import { tryMapItems } from './expression-translator.ts';
import { listPositions, pickRows, readField, type RowFields, type RowSet } from './row-set.ts';
import { compareKeys, findKeyFormat, toHashKey, type ValueKey } from './value-keys.ts';

const ORDER_TESTS: Record<Operator, (order: number) => boolean> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

export type RowOperator = (rows: RowSet) => RowSet;
type RowTest = (rows: RowSet, position: number) => boolean;

export function compileSort({ keys, offset = 0, limit = Infinity }: Sort, fields: RowFields): RowOperator | undefined {
  const keyReaders = tryMapItems(keys, ({ expression }) => {
    const { operand, collation } = unwrapCollationKey(expression);
    if (operand.kind !== 'column' || (collation && !isSourceCollation(collation))) return undefined;
    const field = fields.get(operand.id)!;
    const format = findKeyFormat(field.type);
    return (
      format &&
      ((rows: RowSet, position: number) => {
        const text = readField(rows, position, field);
        return text === null ? null : format.toKey(text, collation);
      })
    );
  });
  if (!keyReaders) return undefined;
  const compareRows = (left: readonly (ValueKey | null)[], right: readonly (ValueKey | null)[]): number => {
    const index = left.findIndex((key, keyIndex) => key !== right[keyIndex]);
    return index < 0 ? 0 : compareKeys(left[index]!, right[index]!) * (keys[index]!.descending ? -1 : 1);
  };
  return (rows) => {
    const positions = listPositions(rows);
    const rowKeys = positions.map((position) => keyReaders.map((readKey) => readKey(rows, position)));
    positions.sort((left, right) => compareRows(rowKeys[left]!, rowKeys[right]!));
    return pickRows(rows, positions.slice(offset, offset + limit));
  };
}

export function compileFilter(condition: Condition, fields: RowFields): RowOperator | undefined {
  const test = compileCondition(condition, fields);
  return (
    test &&
    ((rows) =>
      pickRows(
        rows,
        listPositions(rows).filter((position) => test(rows, position)),
      ))
  );
}

function compileCondition(condition: Condition, fields: RowFields): RowTest | undefined {
  if ('operands' in condition) {
    const tests = tryMapItems(condition.operands, (operand) => compileCondition(operand, fields));
    const quantifier = condition.kind === 'and' ? 'every' : 'some';
    return tests && ((rows, position) => tests[quantifier]((test) => test(rows, position)));
  }
  if (condition.kind === 'unknown' || condition.kind === 'keys' || condition.kind === 'like') return undefined;
  const field = fields.get(condition.column)!;
  if (condition.kind === 'null')
    return (rows, position) => (readField(rows, position, field) === null) !== condition.isNegated;

  const format = findKeyFormat(field.type);
  const literals = condition.kind === 'in' ? condition.values : [condition.value];
  if (!format || !literals.every((literal) => format.literalPattern.test(literal))) return undefined;
  const toKey = (text: string): ValueKey => format.toKey(text, condition.collation);
  const literalKeys = literals.map(toKey);
  const keySet = new Set(literalKeys.map(toHashKey));
  const testKey = (key: ValueKey): boolean =>
    condition.kind === 'in'
      ? keySet.has(toHashKey(key)) !== condition.isNegated
      : ORDER_TESTS[condition.operator](compareKeys(key, literalKeys[0]!));
  return (rows, position) => {
    const text = readField(rows, position, field);
    return text !== null && testKey(toKey(text));
  };
}

/** Returns the number of tests in `condition`. An `IN` list is one test. */
export function countTests(condition: Condition): number {
  return 'operands' in condition ? condition.operands.reduce((sum, operand) => sum + countTests(operand), 0) : 1;
}
