import {
  type Aggregation,
  applyFilter,
  type ColumnRef,
  type Comparison,
  createCall,
  createDecimalType,
  createLiteral,
  createPredicate,
  type Expression,
  getDigitCounts,
  getOutputColumns,
  isExact,
  MAX_PRECISION,
  PREDICATE,
  type Relation,
  type SqlType,
  toDuckDbType,
  toSqlType,
  type WindowFunction,
} from '#tsql';

/** The conjunct `innerValue operator outerValue`. `type` holds the values of both. */
export interface Correlation {
  readonly operator: Comparison;
  readonly innerValue: Expression;
  readonly outerValue: Expression;
  readonly type: SqlType;
}

/** The `aggregates` of the rows of `inner` that have the outer row's `keys` and are within its one or two `bounds`. */
export interface RangeSubquery {
  readonly inner: Relation;
  readonly keys: readonly Correlation[];
  readonly bounds: readonly Correlation[];
  readonly aggregates: readonly Aggregation[];
}

const BIGINT = toSqlType({ type: 'long' });
const INT = toSqlType({ type: 'int' });

export type ColumnFactory = (type: SqlType) => ColumnRef;

/** The outer rows with further columns, and the value of each aggregate in terms of those columns. */
interface JoinedAggregates {
  readonly relation: Relation;
  readonly values: readonly Expression[];
}

/** The union of the outer and the inner rows, and a running window function over it for each aggregate. */
interface MergedRows {
  readonly allRows: Relation;
  readonly functions: readonly WindowFunction[];
  /** Returns the outer rows of `rows`, which is a window over `allRows`, with their own columns and `extraColumns`. */
  readonly selectOuterRows: (rows: Relation, extraColumns: readonly ColumnRef[]) => Relation;
}

/** A column of the union of the outer and the inner rows, with its value in each of the two. */
interface UnionColumn {
  readonly column: ColumnRef;
  readonly values: readonly Expression[];
}

/** Computes the aggregates of `subquery` for each row of `outer`, in the time of a sort. */
export function joinRangeAggregates(
  outer: Relation,
  subquery: RangeSubquery,
  createColumn: ColumnFactory,
): JoinedAggregates {
  const { aggregates, bounds } = subquery;
  // A subtraction is faster than a frame.
  const isSubtractable = aggregates.every(
    ({ name, column }) => name === 'count' || (name === 'sum' && isExact(column.type)),
  );
  const joinInterval = isSubtractable ? joinIntervalDifferences : joinIntervalFrames;
  const { relation, values } =
    bounds.length === 1
      ? joinRunningAggregates(outer, subquery, bounds[0]!, createColumn)
      : joinInterval(outer, subquery, createColumn);
  const castToResultType = ({ column: { type } }: Aggregation, index: number): Expression =>
    createCall('CONVERT', type, `CAST($1 AS ${toDuckDbType(type)})`, [values[index]!]);
  return { relation, values: aggregates.map(castToResultType) };
}

function joinRunningAggregates(
  outer: Relation,
  subquery: RangeSubquery,
  bound: Correlation,
  createColumn: ColumnFactory,
): JoinedAggregates {
  const { allRows, functions, selectOuterRows } = mergeSortedRows(outer, subquery, bound, createColumn);
  const values = functions.map(({ column }) => column);
  return { relation: selectOuterRows({ kind: 'window', input: allRows, functions }, values), values };
}

/** Sorts the inner and the outer rows together, so that the inner rows within `bound` precede each outer row. */
function mergeSortedRows(
  outer: Relation,
  { inner, keys, aggregates }: RangeSubquery,
  bound: Correlation,
  createColumn: ColumnFactory,
): MergedRows {
  const createNull = ({ type }: Expression): Expression => createLiteral(null, type);
  const createPair = (outerValue: Expression, innerValue: Expression, type = innerValue.type): UnionColumn => ({
    column: createColumn(type),
    values: [outerValue, innerValue],
  });
  const toKeyPair = ({ outerValue, innerValue, type }: Correlation): UnionColumn =>
    createPair(outerValue, innerValue, type);
  const [keyPairs, boundPair] = [keys.map(toKeyPair), toKeyPair(bound)];
  const sidePair = createPair(createLiteral('1', INT), createLiteral('0', INT));
  const argumentPairs = aggregates.map(({ args }) =>
    (args.length > 0 ? args : [createLiteral('1', INT)]).map((argument) => createPair(createNull(argument), argument)),
  );
  const pairs = [
    ...getOutputColumns(outer).map((column) => ({ column, values: [column, createNull(column)] })),
    ...keyPairs,
    boundPair,
    sidePair,
    ...argumentPairs.flat(),
  ];
  const isNull = (value: Expression): Expression => createPredicate('isNull', [value]);
  const comparableInner = applyFilter(
    inner,
    [...keys, bound].map(({ innerValue }) => createPredicate('not', [isNull(innerValue)])),
  );
  const allRows: Relation = {
    kind: 'set',
    operator: 'UNION ALL',
    columns: pairs.map(({ column }) => column),
    inputs: [outer, comparableInner].map((input, side) => ({
      kind: 'project',
      input,
      items: pairs.map(({ column, values }) => ({ column: createColumn(column.type), expression: values[side]! })),
    })),
  };
  const functions = aggregates.map(({ name, column }, index): WindowFunction => ({
    name,
    column: createColumn(getRunningType(name, column.type)),
    args: argumentPairs[index]!.map((pair) => pair.column),
    distinct: false,
    // An outer row with a NULL key or bound is in a partition without inner rows.
    partitionBy: [...keyPairs.map(({ column }) => column), isNull(boundPair.column)],
    orderBy: [
      { expression: boundPair.column, descending: bound.operator.startsWith('>') },
      { expression: sidePair.column, descending: !bound.operator.endsWith('=') },
    ],
    frame: { unit: 'ROWS', start: -Infinity, end: 0 },
  }));
  const isOuterRow: Expression = {
    kind: 'compare',
    operator: '=',
    args: [sidePair.column, sidePair.values[0]!],
    type: PREDICATE,
  };
  const selectOuterRows = (rows: Relation, extraColumns: readonly ColumnRef[]): Relation => ({
    kind: 'project',
    input: applyFilter(rows, [isOuterRow]),
    items: [...getOutputColumns(outer), ...extraColumns].map((column) => ({ column, expression: column })),
  });
  return { allRows, functions, selectOuterRows };
}

/**
 * Aggregates the inner rows between two bounds. One sort counts the inner rows below the lower bound, and a second one
 * numbers those up to the upper bound. The two numbers delimit a frame, which DuckDB aggregates with a segment tree.
 */
function joinIntervalFrames(outer: Relation, subquery: RangeSubquery, createColumn: ColumnFactory): JoinedAggregates {
  const { aggregates, bounds } = subquery;
  const { upperBound, lowerBound, complement } = splitInterval(bounds);
  const countCall: Aggregation = {
    name: 'count',
    args: [],
    column: createColumn(BIGINT),
    distinct: false,
    orderBy: [],
  };
  const belowStart = joinRunningAggregates(outer, { ...subquery, aggregates: [countCall] }, complement, createColumn);
  const upToEnd = mergeSortedRows(
    belowStart.relation,
    { ...subquery, aggregates: [countCall, ...aggregates] },
    upperBound,
    createColumn,
  );
  const [runningCount, ...runningFunctions] = upToEnd.functions;
  const [position, excludedCount] = [runningCount!.column, belowStart.values[0]!];
  // `excludedCount` is NULL in an inner row. An outer row has the position of the last inner row within its bounds.
  const precedingDistance = createCall('FRAME_DISTANCE', BIGINT, 'greatest(coalesce($1 - $2 - 1, 0), 0)', [
    position,
    excludedCount,
  ]);
  const functions = runningFunctions.map((call): WindowFunction => ({
    ...call,
    orderBy: [{ expression: position, descending: false }],
    frame: { unit: 'RANGE', start: 0, end: 0 },
    precedingDistance,
  }));
  const numberedRows: Relation = { kind: 'window', input: upToEnd.allRows, functions: [runningCount!] };
  const relation = upToEnd.selectOuterRows({ kind: 'window', input: numberedRows, functions }, [
    position,
    ...functions.map(({ column }) => column),
  ]);
  const values = functions.map(({ name, column }) =>
    createCall(
      'INTERVAL_AGGREGATE',
      column.type,
      `CASE WHEN $1 IS NOT NULL AND $2 > $3 THEN $4 ELSE ${name === 'count' ? 0 : 'NULL'} END`,
      [lowerBound.outerValue, position, excludedCount, column],
    ),
  );
  return { relation, values };
}

/** Computes counts and exact sums between two bounds, as those up to the upper bound less those below the lower one. */
function joinIntervalDifferences(
  outer: Relation,
  subquery: RangeSubquery,
  createColumn: ColumnFactory,
): JoinedAggregates {
  const { aggregates, bounds } = subquery;
  const { upperBound, lowerBound, complement } = splitInterval(bounds);
  const counts = aggregates.map((aggregation) => ({ ...aggregation, name: 'count' }));
  const withCounts = { ...subquery, aggregates: [...aggregates, ...counts] };
  const upToEnd = joinRunningAggregates(outer, withCounts, upperBound, createColumn);
  const beforeStart = joinRunningAggregates(upToEnd.relation, withCounts, complement, createColumn);
  const values = aggregates.map(({ name }, index) =>
    createCall(
      'INTERVAL_AGGREGATE',
      upToEnd.values[index]!.type,
      `CASE WHEN $1 IS NOT NULL AND $4 > $5 THEN $2 - coalesce($3, 0) ELSE ${name === 'count' ? 0 : 'NULL'} END`,
      [
        lowerBound.outerValue,
        ...[index, aggregates.length + index].flatMap((position) => [
          upToEnd.values[position]!,
          beforeStart.values[position]!,
        ]),
      ],
    ),
  );
  return { relation: beforeStart.relation, values };
}

/** Returns the two bounds of an interval, and the `complement` that selects the rows below its lower bound. */
function splitInterval(
  bounds: readonly Correlation[],
): Record<'upperBound' | 'lowerBound' | 'complement', Correlation> {
  const [upperBound, lowerBound] = ['<', '>'].map((sign) =>
    bounds.find(({ operator }) => operator.startsWith(sign)),
  ) as [Correlation, Correlation];
  return { upperBound, lowerBound, complement: { ...lowerBound, operator: lowerBound.operator === '>' ? '<=' : '<' } };
}

/** A running value may exceed the result's type at a row that no outer row reads. */
function getRunningType(name: string, resultType: SqlType): SqlType {
  if (name === 'count') return BIGINT;
  return name === 'sum' && isExact(resultType)
    ? createDecimalType(MAX_PRECISION, getDigitCounts(resultType).scale)
    : resultType;
}
