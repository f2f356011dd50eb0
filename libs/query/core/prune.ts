import {
  type BoundQuery,
  type ColumnRef,
  type Expression,
  mapExpression,
  mapRelation,
  getOutputColumns,
  type Relation,
} from '#tsql';

/** Removes every column that the result does not depend on, except `retainedColumns`. */
export function pruneColumns(query: BoundQuery, retainedColumns: readonly ColumnRef[] = []): BoundQuery {
  const pruner = new ColumnPruner();
  pruner.markColumnsNeeded([...query.columns.map(({ column }) => column), ...retainedColumns]);
  return { ...query, root: pruner.pruneRelation(query.root) };
}

/** Walks the tree top-down, so that every reference to a column is visited before the node that produces the column. */
class ColumnPruner {
  private readonly neededIds = new Set<number>();

  markColumnsNeeded(columns: readonly ColumnRef[]): void {
    for (const { id } of columns) this.neededIds.add(id);
  }

  pruneRelation(originalRelation: Relation): Relation {
    const node = mapRelation(this.dropUnneededOutputs(originalRelation), {
      relation: (input) => input,
      expression: this.pruneExpression,
    });
    if (node.kind === 'window' && node.functions.length === 0) return this.pruneRelation(node.input);
    if (node.kind === 'join') {
      // The right side is pruned first, because in a lateral join it references columns of the left side.
      const right = this.pruneRelation(node.right);
      return { ...node, right, left: this.pruneRelation(node.left) };
    }
    const readsEveryColumn = ['distinct', 'set', 'recursion'].includes(node.kind);
    return mapRelation(node, {
      relation: (input) => (readsEveryColumn ? this.pruneKeepingOutput(input) : this.pruneRelation(input)),
      expression: (expression) => expression,
    });
  }

  private pruneKeepingOutput(node: Relation): Relation {
    this.markColumnsNeeded(getOutputColumns(node));
    return this.pruneRelation(node);
  }

  private readonly pruneExpression = (node: Expression): Expression => {
    if (node.kind === 'column') this.markColumnsNeeded([node]);
    return mapExpression(node, {
      expression: this.pruneExpression,
      relation: (subquery) =>
        node.kind === 'exists' ? this.pruneRelation(subquery) : this.pruneKeepingOutput(subquery),
    });
  };

  private dropUnneededOutputs(node: Relation): Relation {
    const filterNeededItems = <T extends { readonly column: ColumnRef }>(items: readonly T[]): T[] =>
      items.filter(({ column }) => this.neededIds.has(column.id));
    switch (node.kind) {
      case 'scan':
        return { ...node, columns: filterNeededItems(node.columns) };
      case 'project':
        return { ...node, items: filterNeededItems(node.items) };
      case 'aggregate':
        return { ...node, aggregates: filterNeededItems(node.aggregates) };
      case 'window':
        return { ...node, functions: filterNeededItems(node.functions) };
      case 'set':
        return node.operator === 'UNION ALL' ? this.pruneUnionAll(node) : node;
      default:
        return node;
    }
  }

  private pruneUnionAll(union: Relation & { kind: 'set' }): Relation {
    const isNeeded = union.columns.map(({ id }) => this.neededIds.has(id));
    if (!isNeeded.includes(false)) return union;
    // A SQL union needs at least one column.
    isNeeded[0] ||= !isNeeded.includes(true);
    const pickNeededColumns = (columns: readonly ColumnRef[]): ColumnRef[] =>
      columns.filter((_, index) => isNeeded[index]);
    const inputs = union.inputs.map((input): Relation => {
      const items = pickNeededColumns(getOutputColumns(input)).map((column) => ({ column, expression: column }));
      return { kind: 'project', input, items };
    });
    return { ...union, columns: pickNeededColumns(union.columns), inputs };
  }
}
