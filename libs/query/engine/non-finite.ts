import type { Column } from '#connector';
import { FabricError } from '#errors';
import {
  type Aggregation,
  type BoundQuery,
  createCall,
  createDecimalType,
  getDigitCounts,
  toDuckDbType,
  type Expression,
  isApproximate,
  isTemporal,
  createLiteral,
  MAX_PRECISION,
  getOutputColumns,
  type Relation,
  createRewriter,
  listScans,
  type SqlType,
  toSqlType,
} from '#tsql';

// Sources can contain NaN and infinite numbers and dates, which T-SQL lacks. A query that reads one is retried with
// this module. The values then compare as in PostgreSQL, where NaN is greatest, and cause an error only if they are
// returned or used in a computation.

const NON_FINITE_TEXT = '(?i)nan|[+-]?inf(inity)?';
const NON_FINITE_ERROR = /^kiwi_non_finite (.*)$/s;
/** These return one of their arguments, or keep an infinite date infinite. */
const DATE_PRESERVING_CALLS = [
  'CASE',
  'COALESCE',
  'ISNULL',
  'NULLIF',
  'GREATEST',
  'LEAST',
  'IS DISTINCT FROM',
  'GUARD',
];
const VALUE_PRESERVING_AGGREGATES = ['count', 'grouping', 'min', 'max', 'first_value', 'last_value', 'lag', 'lead'];

type OperandGuard = (operand: Expression, operation: string) => Expression;

/** A fetched value is NaN or infinite. The query can be run again with `allowsNonFinite`. */
export class NonFiniteValueError extends Error {}

export function canBeNonFinite({ type }: Column): boolean {
  return ['float', 'double', 'decimal', 'Date', 'DateTime'].includes(type);
}

export function buildIsNonFiniteSql(text: string): string {
  return `regexp_full_match(${text}, '${NON_FINITE_TEXT}')`;
}

/** Returns the value that represents infinity in a decimal of `type`. The next higher integer represents NaN. */
function getInfinitySentinel(type: SqlType): bigint {
  const { integerDigits, scale } = getDigitCounts(type);
  return 10n ** BigInt(Math.min(Math.max(integerDigits + 1, 20), MAX_PRECISION - scale)) - 2n;
}

function widenDecimal(type: SqlType): SqlType {
  return type.kind === 'decimal' ? createDecimalType(MAX_PRECISION, getDigitCounts(type).scale) : type;
}

/** SQL for the value of `text` if that is NaN or infinite, and else for `finiteValue`. */
export function buildNonFiniteValueSql(text: string, column: Column, finiteValue: string): string {
  const type = toSqlType(column);
  const infinity = type.kind === 'decimal' && getInfinitySentinel(type);
  const sentinelSql =
    infinity &&
    `CASE lower(${text}[1]) WHEN 'n' THEN '${infinity + 1n}' WHEN '-' THEN '-${infinity}' ELSE '${infinity}' END`;
  const value = `TRY_CAST(${sentinelSql || text} AS ${toDuckDbType(widenDecimal(type))})`;
  return `CASE WHEN ${buildIsNonFiniteSql(text)} THEN ${value} ELSE ${finiteValue} END`;
}

/** Makes the query fail where it would return NaN or infinity, or compute from such a decimal or date. */
export function guardNonFiniteValues({ root, columns }: BoundQuery): BoundQuery {
  const storedNames = new Map(
    listScans(root).flatMap((scan) => scan.columns.map(({ column, source }) => [column.id, source.name])),
  );
  const guardOperand: OperandGuard = (operand, operation) => {
    const name = operand.kind === 'column' ? storedNames.get(operand.id) : undefined;
    return assertFinite(operand, `${name === undefined ? 'An operand' : `The operand "${name}"`} of ${operation}`);
  };
  const guardedRoot = createRewriter({
    expression: (node) => guardCall(node, guardOperand),
    relation: (node) => guardAggregations(node, guardOperand),
  }).relation(root);
  const names = new Map(columns.map(({ name, column }) => [column.id, `The column "${name}" of the result`]));
  const items = getOutputColumns(guardedRoot).map((column) => ({
    column,
    expression: names.has(column.id) ? assertFinite(column, names.get(column.id)!) : column,
  }));
  return { root: { kind: 'project', input: guardedRoot, items }, columns };
}

function guardCall(node: Expression, guardOperand: OperandGuard): Expression {
  if (node.kind !== 'call') return node;
  const keepsDates =
    DATE_PRESERVING_CALLS.includes(node.name) || /^(CAST\()+\$1( AS (TIMESTAMP|DATE)\))+$/.test(node.template);
  const needsGuard = ({ kind, type }: Expression): boolean =>
    type.kind === 'decimal'
      ? kind === 'column' || kind === 'scalar'
      : isTemporal(type) && !keepsDates && kind !== 'literal';
  return {
    ...node,
    args: node.args.map((arg) => (needsGuard(arg) ? guardOperand(arg, node.name) : arg)),
  };
}

function guardAggregations(node: Relation, guardOperand: OperandGuard): Relation {
  const guardAggregation = <T extends Aggregation>(aggregation: T): T => {
    const { name, column, args } = aggregation;
    if (VALUE_PRESERVING_AGGREGATES.includes(name))
      return { ...aggregation, column: { ...column, type: widenDecimal(column.type) } };
    return {
      ...aggregation,
      args: args.map((arg) => (isApproximate(arg.type) ? arg : guardOperand(arg, name.toUpperCase()))),
    };
  };
  if (node.kind === 'aggregate') return { ...node, aggregates: node.aggregates.map(guardAggregation) };
  return node.kind === 'window' ? { ...node, functions: node.functions.map(guardAggregation) } : node;
}

function assertFinite(value: Expression, subject: string): Expression {
  const { type } = value;
  const isNonFinite =
    type.kind === 'decimal'
      ? `abs(CAST($1 AS ${toDuckDbType(widenDecimal(type))})) >= CAST('${getInfinitySentinel(type)}' AS ${toDuckDbType(widenDecimal(type))})`
      : /^(FLOAT|DOUBLE|DATE|TIMESTAMP)$/.test(toDuckDbType(type)) && 'NOT isfinite($1)';
  if (!isNonFinite || getDigitCounts(type).scale === MAX_PRECISION) return value;
  const template = `CASE WHEN ${isNonFinite} THEN error($2) ELSE CAST($1 AS ${toDuckDbType(type)}) END`;
  return createCall('FINITE', type, template, [
    value,
    createLiteral(`kiwi_non_finite ${subject}`, toSqlType({ type: 'string' })),
  ]);
}

/** Undefined unless `reason`, the text of an engine error, comes from `guardNonFiniteValues`. */
export function toNonFiniteError(reason: string): FabricError | undefined {
  const subject = NON_FINITE_ERROR.exec(reason)?.[1];
  if (subject === undefined) return undefined;
  return new FabricError(
    'VALUE_DOES_NOT_FIT',
    `${subject} is NaN or infinite, which a query can only compare and sort.`,
    {
      hint: 'Exclude such rows with a comparison in WHERE, or declare the column as a "string" in its capability.',
    },
  );
}
