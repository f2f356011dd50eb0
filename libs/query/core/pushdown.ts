import type { Field } from '#connector';
import {
  type Aggregate,
  combineConjuncts,
  getChildren,
  type ColumnRef,
  splitConjuncts,
  type Expression,
  getOutputIds,
  isVolatile,
  type Join,
  mapExpression,
  type Mapper,
  mapRelation,
  getOutputColumns,
  collectExpressionNodes,
  collectRelationNodes,
  type Relation,
  type SqlType,
  substituteColumns,
  applyFilter,
} from '#tsql';
import { type JoinBlock, getMemberColumns, isPushedMember, type JoinMember } from './join-blocks.ts';
import { factorCommonConjuncts, isTautology } from './conjuncts.ts';
import type { ConstantEvaluator } from './conditions.ts';
import { rewriteExistsAsMinMax } from './exists.ts';
import {
  type DuplicateInsensitiveConsumer,
  type PushdownBuilder,
  pushPartialAggregate,
  pushFullAggregate,
  pushDeduplication,
} from './aggregate-pushdown.ts';
import { pushJoinsToSources, pushNonKeyJoins } from './join-pushdown.ts';
import type { PlannedTable } from './planned-table.ts';
import {
  type PushedScan,
  createFieldOutput,
  addPredicates,
  type PushedOutput,
  type PushedRelation,
  createPushedRelation,
  partitionConjuncts,
} from './pushed-relation.ts';
import { pushSubqueriesToGroups } from './scalar-pushdown.ts';
import type { SubqueryBlock, SubqueryContext } from './subquery-blocks.ts';
import { pushSubqueriesToSources } from './subquery-pushdown.ts';

const MAX_INLINED_NODES = 100;

type Project = Relation & { kind: 'project' };
/** The defining expression of each column, by id, of the projections that were inlined into a block. */
type Definitions = ReadonlyMap<number, Expression>;
type FlattenedBlock = JoinBlock & { readonly definitions: Definitions };

export interface PushdownOptions {
  readonly allowsPartialAggregation: boolean;
  /** Allows the pushdown that may be slower than separate fetches: non-key joins, and subqueries that a source may run for each row. */
  readonly allowsSpeculation: boolean;
}

/**
 * Replaces the joins, subqueries and aggregates that a source can run with scans. `pushedScans` describes those scans, by scan id.
 */
export function pushDownOperators(
  root: Relation,
  getTable: (name: string) => PlannedTable,
  evaluateConstant: ConstantEvaluator,
  options: PushdownOptions,
): { root: Relation; pushedScans: ReadonlyMap<number, PushedScan>; isSpeculative: boolean } {
  const pushdown = new PushdownRewriter(getTable, evaluateConstant, options, findMaxId(root));
  return { root: pushdown.rewrite(root), pushedScans: pushdown.pushedScans, isSpeculative: pushdown.isSpeculative };
}

class PushdownRewriter implements PushdownBuilder, SubqueryContext {
  readonly pushedScans = new Map<number, PushedScan>();
  readonly subqueryBlocks = new WeakMap<Relation, SubqueryBlock>();
  isSpeculative = false;
  private readonly childMapper: Mapper = {
    relation: (node) => this.rewrite(node),
    expression: (node) => {
      const consumer = node.kind === 'exists' || node.kind === 'any' ? node.kind : undefined;
      const rewriteSubquery = (subquery: Relation): Relation =>
        this.rewrite(
          node.kind === 'exists' ? rewriteExistsAsMinMax(subquery, (type) => this.createColumn(type)) : subquery,
          consumer,
        );
      return mapExpression(node, { ...this.childMapper, relation: rewriteSubquery });
    },
  };

  constructor(
    private readonly getTable: (name: string) => PlannedTable,
    readonly evaluateConstant: ConstantEvaluator,
    readonly options: PushdownOptions,
    private lastId: number,
  ) {}

  trySpeculate(): boolean {
    return (this.isSpeculative = this.options.allowsSpeculation);
  }

  rewrite(node: Relation, consumer?: DuplicateInsensitiveConsumer): Relation {
    if (node.kind === 'aggregate' && isDeterministic(node)) return this.rewriteAggregate(node);
    if (node.kind === 'distinct') return { ...node, input: this.rewrite(node.input, node.kind) };
    if (node.kind === 'project' && isDeterministic(node)) {
      const block = this.pushJoins(this.flattenRelation(node.input));
      const project = this.rewriteExpressions(node, block.definitions);
      const referencedExpressions = getChildren(project).expressions;
      const relation = {
        ...project,
        input: this.buildRelation(consumer ? pushDeduplication(block, referencedExpressions, consumer, this) : block),
      };
      this.subqueryBlocks.set(relation, { block, outputs: referencedExpressions });
      return relation;
    }
    if (!isFlattenable(node)) return mapRelation(node, this.childMapper);
    return this.restoreOutputColumns(this.pushJoins(this.flattenRelation(node)), getOutputColumns(node));
  }

  createColumn(type: SqlType): ColumnRef {
    return { kind: 'column', id: ++this.lastId, type };
  }

  createScan(
    { tables, where }: PushedRelation,
    outputs: readonly PushedOutput[],
    groupBy?: readonly Field[],
    isPartial = false,
  ): Relation {
    const id = ++this.lastId;
    const pushdownQuery = {
      tables,
      where,
      groupBy,
      outputs: new Map(outputs.map(({ source, value }) => [source, value])),
    };
    this.pushedScans.set(id, { tables: tables.map(({ planned }) => planned), pushdownQuery, isPartial });
    const columns = outputs.map(({ column, source }) => ({ column, source }));
    return { kind: 'scan', id, table: tables[0]!.planned.name, columns };
  }

  buildRelation(block: JoinBlock): Relation {
    let { conjuncts } = block;
    const inputs = block.members.map(({ input, on }) => {
      if (input.kind !== 'remote') return input;
      if (input.scan) return input.scan;
      const { predicates, residual } = partitionConjuncts(input, on ? [] : conjuncts, this.evaluateConstant);
      if (!on) conjuncts = residual;
      const outputs = input.columns.map((column) => createFieldOutput(column, input.fields.get(column.id)!));
      return this.createScan(addPredicates(input, predicates), outputs);
    });
    const joinedRelation = inputs.reduce((left, right, index): Relation => {
      const { on } = block.members[index]!;
      return { kind: 'join', type: on ? 'left' : 'inner', lateral: false, left, right, on: on && combineConjuncts(on) };
    });
    return applyFilter(joinedRelation, conjuncts);
  }

  private rewriteAggregate(node: Aggregate): Relation {
    const { input } = node;
    const isComputed = input.kind === 'project' && isInlinable(input);
    const block = this.pushJoins(isComputed ? this.inlineProjection(input) : this.flattenRelation(input));
    const rewrittenNode = this.rewriteExpressions(node, block.definitions);
    const relation = pushFullAggregate(rewrittenNode, block, this) ??
      pushPartialAggregate(rewrittenNode, block, this) ?? { ...rewrittenNode, input: this.buildRelation(block) };
    if (node.keys.length === 0 && !node.sets)
      this.subqueryBlocks.set(relation, {
        block,
        outputs: getOutputColumns(node),
        aggregates: rewrittenNode.aggregates,
      });
    return relation;
  }

  private flattenRelation(node: Relation): FlattenedBlock {
    if (node.kind === 'scan')
      return createSingleMemberBlock(createPushedRelation(node, this.getTable(node.table)) ?? node);
    if (node.kind === 'project' && isRenameOnly(node)) return this.inlineProjection(node);
    if (!isFlattenable(node)) return createSingleMemberBlock(this.rewrite(node));
    if (node.kind === 'join') return this.flattenJoin(node);
    const block = this.flattenRelation(node.input);
    if (node.kind === 'virtual') return block;
    return { ...block, conjuncts: [...block.conjuncts, ...this.rewriteConjuncts(node.condition, block.definitions)] };
  }

  private inlineProjection(project: Project): FlattenedBlock {
    const block = this.flattenRelation(project.input);
    const { items } = this.rewriteExpressions(project, block.definitions);
    return { ...block, definitions: new Map(items.map(({ column, expression }) => [column.id, expression])) };
  }

  private flattenJoin({ type, left, right, on }: Join): FlattenedBlock {
    const [first, second] = (type === 'right' ? [right, left] : [left, right]).map((side) =>
      this.flattenRelation(side),
    );
    const definitions = new Map([...first!.definitions, ...second!.definitions]);
    const conjuncts = on ? this.rewriteConjuncts(on, definitions) : [];
    if (type !== 'inner') {
      const outerMember = { input: this.toSingleInput(this.pushJoins(second!)), on: conjuncts };
      return { ...first!, members: [...first!.members, outerMember], definitions };
    }
    return {
      members: [...first!.members, ...second!.members],
      conjuncts: [...first!.conjuncts, ...second!.conjuncts, ...conjuncts],
      definitions,
    };
  }

  /**
   * Converts the right side of a left join to one input, which stays pushable if its source can apply all its
   * conjuncts.
   */
  private toSingleInput(block: JoinBlock): JoinMember['input'] {
    const [member, secondMember] = block.members;
    if (secondMember || !isPushedMember(member!)) return this.buildRelation(block);
    const { predicates, residual } = partitionConjuncts(member.input, block.conjuncts, this.evaluateConstant);
    return residual.length === 0 ? addPredicates(member.input, predicates) : this.buildRelation(block);
  }

  private pushJoins(block: FlattenedBlock): FlattenedBlock {
    const keyJoinedBlock = pushJoinsToSources(block, this.evaluateConstant);
    const wholeBlock = pushNonKeyJoins(keyJoinedBlock, this.evaluateConstant);
    const joinedBlock = wholeBlock && this.trySpeculate() ? wholeBlock : keyJoinedBlock;
    return { ...block, ...pushSubqueriesToGroups(pushSubqueriesToSources(joinedBlock, this), this) };
  }

  /** Converts `block` to a relation whose output is exactly `columns`, which the parent node expects. */
  private restoreOutputColumns(block: FlattenedBlock, columns: readonly ColumnRef[]): Relation {
    const blockColumns = block.members.flatMap(getMemberColumns);
    const input = this.buildRelation(block);
    if (blockColumns.length === columns.length && blockColumns.every(({ id }, index) => id === columns[index]!.id))
      return input;
    const items = columns.map((column) => ({ column, expression: block.definitions.get(column.id) ?? column }));
    return { kind: 'project', input, items };
  }

  private rewriteConjuncts(condition: Expression, definitions: Definitions): Expression[] {
    return splitConjuncts(this.childMapper.expression(substituteColumns(condition, definitions)))
      .flatMap(factorCommonConjuncts)
      .filter((conjunct) => !isTautology(conjunct));
  }

  /** Returns `node` with its subqueries rewritten and with `definitions` substituted into its expressions. */
  private rewriteExpressions<T extends Relation>(node: T, definitions: Definitions): T {
    const rewriteExpression = (originalExpression: Expression): Expression =>
      this.childMapper.expression(substituteColumns(originalExpression, definitions));
    return mapRelation(node, { relation: (input) => input, expression: rewriteExpression }) as T;
  }
}

function createSingleMemberBlock(input: JoinMember['input']): FlattenedBlock {
  return { members: [{ input }], conjuncts: [], definitions: new Map() };
}

function isFlattenable(node: Relation): node is Relation & { kind: 'filter' | 'virtual' | 'join' } {
  if (node.kind === 'join') return !node.lateral && node.type !== 'full' && isDeterministic(node);
  return node.kind === 'virtual' || (node.kind === 'filter' && isDeterministic(node));
}

function isDeterministic(node: Relation): boolean {
  return !getChildren(node).expressions.some(isVolatile);
}

/** Returns whether the expressions of `project` are small and deterministic enough to be moved and copied. */
function isInlinable(project: Project): boolean {
  const parts = project.items.map(({ expression }) => collectExpressionNodes(expression));
  const isSmall = parts.every(
    ({ relations, expressions }) => !relations.length && expressions.length <= MAX_INLINED_NODES,
  );
  return isSmall && isDeterministic(project);
}

/**
 * Returns whether the projection only renames columns of its input. A column of an outer query does not count, because
 * an outer join can make the projected copy NULL.
 */
function isRenameOnly({ items, input }: Project): boolean {
  return items.every(({ expression }) => expression.kind === 'column' && getOutputIds(input).has(expression.id));
}

export function findMaxId(root: Relation): number {
  const listNodeIds = (node: Relation): number[] => [
    'id' in node ? node.id : 0,
    ...(node.kind === 'join' || node.kind === 'filter' ? [] : getOutputColumns(node).map(({ id }) => id)),
  ];
  return collectRelationNodes(root)
    .relations.flatMap(listNodeIds)
    .reduce((maxId, id) => Math.max(maxId, id), 0);
}
