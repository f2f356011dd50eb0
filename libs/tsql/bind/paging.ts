import { throwInvalidQuery, runAtPosition } from '../errors.ts';
import { buildArithmetic } from '../semantics/arithmetic.ts';
import { buildComparison } from '../semantics/compare.ts';
import { coerceValue } from '../semantics/convert.ts';
import { getIntegerValue } from '../semantics/literals.ts';
import type * as syntax from '../syntax/tree.ts';
import { createCall, buildFailIfSql, createPredicate } from '../tree/build.ts';
import type { Expression, Relation, SortKey, WindowFunction } from '../tree/nodes.ts';
import { BIGINT, FLOAT, isInteger } from '../tree/types.ts';
import type { Context } from './context.ts';

const INVALID_ROW_COUNT_MESSAGE = 'A TOP, OFFSET or FETCH row count must be a non-negative integer.';

/** Sorts `input` by `keys`, and applies `TOP` or `OFFSET … FETCH`. */
export function bindPaging(
  input: Relation,
  keys: readonly SortKey[],
  paging: syntax.Paging,
  top: syntax.Top | undefined,
  context: Context,
): Relation {
  if (top && paging.offset) throwInvalidQuery('TOP cannot be used with OFFSET.', 'Use FETCH NEXT n ROWS ONLY.');
  if (top?.withTies && keys.length === 0) throwInvalidQuery('WITH TIES needs an order.', 'Add ORDER BY.');
  const { binder } = context;
  const limitNode = top?.count ?? paging.fetch;
  const offset = paging.offset && bindRowCount(paging.offset, context);
  const limit =
    limitNode &&
    (top?.percent ? coerceValue(binder.rules.bindValue(limitNode, context), FLOAT) : bindRowCount(limitNode, context));
  if (!offset && !limit) return keys.length > 0 ? { kind: 'sort', input, keys } : input;
  if (!top?.percent && !top?.withTies && [offset, limit].every((count) => !count || count.kind === 'literal')) {
    const toSafeInteger = (count?: Expression): number | undefined =>
      count && Math.min(Number(getIntegerValue(count)), Number.MAX_SAFE_INTEGER);
    return { kind: 'sort', input, keys, offset: toSafeInteger(offset), limit: toSafeInteger(limit) };
  }

  // DuckDB's LIMIT supports neither ties nor row-dependent counts, so the rows are numbered and then filtered.
  const createWindowFunction = (name: string, orderBy: readonly SortKey[]): WindowFunction => ({
    name,
    orderBy,
    column: binder.createColumn(BIGINT),
    args: [],
    partitionBy: [],
    distinct: false,
  });
  const [position, total] = [
    createWindowFunction(top?.withTies ? 'rank' : 'row_number', keys),
    createWindowFunction('count', []),
  ];
  const percentage = buildFailIfSql(
    '$1 IS NULL OR $1 NOT BETWEEN 0 AND 100',
    'A percentage must be from 0 to 100.',
    'ceil($1 * $2 / 100)',
  );
  const count = limit && top?.percent ? createCall('PERCENT', FLOAT, percentage, [limit, total.column]) : limit;
  const rank = offset ? buildArithmetic('-', position.column, offset) : position.column;
  const bounds = [
    ...(offset ? [buildComparison('>', position.column, offset)] : []),
    ...(count ? [buildComparison('<=', rank, count)] : []),
  ];
  const numberedRelation: Relation = {
    kind: 'window',
    input,
    functions: top?.percent ? [position, total] : [position],
  };
  return {
    kind: 'sort',
    input: { kind: 'filter', input: numberedRelation, condition: createPredicate('and', bounds) },
    keys,
  };
}

function bindRowCount(node: syntax.Expression, context: Context): Expression {
  return runAtPosition(node.position, () => {
    const value = context.binder.rules.bindValue(node, context);
    const count = coerceValue(value, BIGINT);
    const isIntegral = isInteger(value.type) || value.type.scale === 0 || value.type.kind === 'string';
    if (!isIntegral || (count.kind === 'literal' && (getIntegerValue(count) ?? -1n) < 0n))
      throwInvalidQuery(INVALID_ROW_COUNT_MESSAGE, 'Use 0 or more.');
    return count.kind === 'literal'
      ? count
      : createCall('ROWS', BIGINT, buildFailIfSql('$1 IS NULL OR $1 < 0', INVALID_ROW_COUNT_MESSAGE, '$1'), [count]);
  });
}
