import type { Column, Field, AggregateCall } from '#connector';
import {
  type Aggregate,
  type Aggregation,
  createCall,
  toCatalogType,
  type ColumnRef,
  listReferencedColumns,
  createDecimalType,
  type Expression,
  MAX_PRECISION,
  getOutputColumns,
  type Relation,
  type SqlType,
  toSqlType,
} from '#tsql';
import { type JoinBlock, isPushedMember, type PushedMember } from './join-blocks.ts';
import { referencesOnly } from './conjuncts.ts';
import type { ConstantEvaluator } from './conditions.ts';
import { formatAggregateCall } from './predicate-text.ts';
import {
  canSourceRun,
  createFieldOutput,
  addPredicates,
  isKeyedBy,
  type PushedOutput,
  type PushedRelation,
  partitionConjuncts,
} from './pushed-relation.ts';
import { propagatesNull, tryMapItems, ExpressionTranslator } from './expression-translator.ts';

const BIGINT = toSqlType({ type: 'long' });
const WIDEST_INTEGER = createDecimalType(MAX_PRECISION, 0);
const DUPLICATE_INSENSITIVE_AGGREGATES = ['min', 'max', 'grouping', 'approx_count_distinct'];
/** Rows with more columns than this are rarely duplicates, so deduplicating them at the source saves little. */
const MAX_DEDUPLICATION_KEYS = 2;

/** An operator whose result does not depend on duplicate rows in its input. */
export type DuplicateInsensitiveConsumer = 'distinct' | 'exists' | 'any';

interface GroupingRequest {
  /** The expressions that the engine still evaluates over the block's columns. */
  readonly referenced: readonly Expression[];
  readonly aggregateOutputs?: readonly PushedOutput[];
  /** The maximum number of grouping keys when there are no aggregate outputs. */
  readonly maxKeys?: number;
}

/** The operations of the pushdown rewriter that aggregate pushdown uses. */
export interface PushdownBuilder {
  readonly evaluateConstant: ConstantEvaluator;
  readonly options: { readonly allowsPartialAggregation: boolean };
  createColumn(type: SqlType): ColumnRef;
  createScan(
    pushedRelation: PushedRelation,
    outputs: readonly PushedOutput[],
    groupBy?: readonly Field[],
    isPartial?: boolean,
  ): Relation;
  buildRelation(block: JoinBlock): Relation;
}

/**
 * Pushes the entire aggregate `node` down to its source. `block` is its flattened input. Returns undefined if that is
 * not possible.
 */
export function pushFullAggregate(node: Aggregate, block: JoinBlock, builder: PushdownBuilder): Relation | undefined {
  const [member, secondMember] = block.members;
  if (secondMember || node.sets || !isPushedMember(member!)) return undefined;
  const { predicates, residual } = partitionConjuncts(member.input, block.conjuncts, builder.evaluateConstant);
  const pushedRelation = addPredicates(member.input, predicates);
  const translator = new ExpressionTranslator(pushedRelation.fields, builder.evaluateConstant);
  const groupBy = tryMapItems(node.keys, ({ expression }) => translator.translateField(expression));
  const aggregateOutputs = tryMapItems(node.aggregates, (aggregation) =>
    buildAggregateOutput(pushedRelation, aggregation.column, translator.translateAggregate(aggregation)),
  );
  if (residual.length > 0 || !groupBy || !aggregateOutputs || !canSourceRun(pushedRelation, { groupBy }))
    return undefined;
  const keys = node.keys.map(({ column }, index) => createFieldOutput(column, groupBy[index]!));
  return builder.createScan(pushedRelation, [...keys, ...aggregateOutputs], groupBy);
}

/**
 * Makes a source group one member of `block` by every column that the engine still references. Each group then joins as
 * each of its rows would have, so the engine can add up the partial sums and counts.
 */
export function pushPartialAggregate(
  node: Aggregate,
  block: JoinBlock,
  builder: PushdownBuilder,
): Relation | undefined {
  for (const member of block.members.filter(isPushedMember)) {
    const translator = new ExpressionTranslator(member.input.fields, builder.evaluateConstant);
    const partialOutputs = node.aggregates.map((aggregation) =>
      buildPartialOutput(aggregation, member, translator, builder),
    );
    const unpushedAggregates = node.aggregates.filter((_, index) => !partialOutputs[index]);
    if (!unpushedAggregates.every(({ name, distinct }) => distinct || DUPLICATE_INSENSITIVE_AGGREGATES.includes(name)))
      continue;
    const referencedExpressions = [
      ...node.keys.map(({ expression }) => expression),
      ...unpushedAggregates.flatMap(({ args }) => args),
    ];
    const aggregateOutputs = partialOutputs.filter((partialOutput) => partialOutput !== undefined);
    const groupedBlock = pushMemberGrouping(
      block,
      member,
      { referenced: referencedExpressions, aggregateOutputs },
      builder,
    );
    if (groupedBlock) return buildFinalAggregate(node, builder.buildRelation(groupedBlock), partialOutputs, builder);
  }
  return undefined;
}

/**
 * Makes the source remove duplicate rows, which `consumer` ignores. An explicit DISTINCT suggests that duplicates
 * exist, so it has no limit on the number of columns.
 */
export function pushDeduplication(
  block: JoinBlock,
  referencedExpressions: readonly Expression[],
  consumer: DuplicateInsensitiveConsumer,
  builder: PushdownBuilder,
): JoinBlock {
  const maxKeys = consumer === 'distinct' ? Infinity : undefined;
  const [member, secondMember] = block.members;
  return (
    (!secondMember &&
      isPushedMember(member!) &&
      pushMemberGrouping(block, member, { referenced: referencedExpressions, maxKeys }, builder)) ||
    block
  );
}

function pushMemberGrouping(
  block: JoinBlock,
  member: PushedMember,
  { referenced, aggregateOutputs = [], maxKeys = MAX_DEDUPLICATION_KEYS }: GroupingRequest,
  builder: PushdownBuilder,
): JoinBlock | undefined {
  if (!builder.options.allowsPartialAggregation) return undefined;
  const { predicates, residual } = partitionConjuncts(
    member.input,
    member.on ?? block.conjuncts,
    builder.evaluateConstant,
  );
  const pushedRelation = addPredicates(member.input, predicates);
  // Grouping by the columns of a filter that the source cannot apply exactly would rarely reduce the row count.
  if (residual.some((conjunct) => referencesOnly(conjunct, pushedRelation.fields))) return undefined;
  const conjuncts = member.on ? block.conjuncts : residual;
  const joins = block.members.flatMap((candidate) => (candidate === member ? residual : (candidate.on ?? [])));
  const ids = new Set([...referenced, ...conjuncts, ...joins].flatMap(listReferencedColumns).map(({ id }) => id));
  const keys = pushedRelation.columns.filter(({ id }) => ids.has(id));
  const groupBy = keys.map(({ id }) => pushedRelation.fields.get(id)!);
  // Without keys, an empty input would still produce one group.
  if (keys.length === 0 || (aggregateOutputs.length === 0 && keys.length > maxKeys)) return undefined;
  if (isKeyedBy(pushedRelation, groupBy) || !canSourceRun(pushedRelation, { groupBy })) return undefined;
  const outputs = [...keys.map((key, index) => createFieldOutput(key, groupBy[index]!)), ...aggregateOutputs];
  const groupedMember = {
    input: builder.createScan(pushedRelation, outputs, groupBy, true),
    on: member.on && residual,
  };
  return { conjuncts, members: block.members.map((candidate) => (candidate === member ? groupedMember : candidate)) };
}

/**
 * Returns the output for the partial result of `call`. A partial sum gets a wider type, because it may overflow a type
 * that the total fits.
 */
function buildPartialOutput(
  call: Aggregation,
  member: PushedMember,
  translator: ExpressionTranslator,
  builder: PushdownBuilder,
): PushedOutput | undefined {
  const aggregateCall = call.distinct ? undefined : translator.translateAggregate(call);
  if (member.on && aggregateCall?.operand && !propagatesNull(aggregateCall.operand)) return undefined;
  const { type } = call.column;
  const widerType = call.name === 'sum' ? { int: BIGINT, bigint: WIDEST_INTEGER }[type.kind as string] : undefined;
  const hasIntArguments = call.args.every((arg) => arg.type.kind === 'int');
  const partialType = call.name === 'count' || (widerType && hasIntArguments) ? BIGINT : (widerType ?? type);
  return buildAggregateOutput(member.input, builder.createColumn(partialType), aggregateCall);
}

function buildAggregateOutput(
  pushedRelation: PushedRelation,
  column: ColumnRef,
  value: AggregateCall | undefined,
): PushedOutput | undefined {
  if (!value) return undefined;
  const source: Column = { name: formatAggregateCall(value), ...toCatalogType(column.type), isNullable: true };
  return canSourceRun(pushedRelation, { groupBy: [], outputs: new Map([[source, value]]) })
    ? { column, source, value }
    : undefined;
}

/** Builds the aggregate that combines the partial results in `input` into the results of `node`. */
function buildFinalAggregate(
  node: Aggregate,
  input: Relation,
  partialOutputs: readonly (PushedOutput | undefined)[],
  builder: PushdownBuilder,
): Relation {
  const buildCoalesce = (value: ColumnRef, fallback: number): Expression =>
    createCall('COALESCE', value.type, `coalesce($1, ${fallback})`, [value]);
  const totals = new Map<number, Expression>();
  const aggregates = node.aggregates.map((aggregation, index): Aggregation => {
    const partialOutput = partialOutputs[index]?.column;
    if (!partialOutput || aggregation.name !== 'count')
      return partialOutput ? { ...aggregation, args: [partialOutput] } : aggregation;
    const column = builder.createColumn(aggregation.column.type);
    totals.set(aggregation.column.id, buildCoalesce(column, 0));
    // A null-extended row of an outer join has a NULL partial count, and counts as one row.
    return {
      ...aggregation,
      name: 'sum',
      column,
      args: [aggregation.args.length === 0 ? buildCoalesce(partialOutput, 1) : partialOutput],
    };
  });
  const items = getOutputColumns(node).map((column) => ({ column, expression: totals.get(column.id) ?? column }));
  return { kind: 'project', input: { ...node, input, aggregates }, items };
}
