import {
  type BoundQuery,
  getChildren,
  type ColumnRef,
  type Expression,
  getOutputColumns,
  collectRelationNodes,
  type Relation,
} from '#tsql';

interface Origin {
  readonly table: string;
  readonly column: string;
}

interface ColumnLineage {
  /** The stored columns that the values are computed from. Columns that only filter or sort rows are excluded. */
  readonly origins: readonly Origin[];
  /** Whether every value comes unchanged from a stored `Json` column. */
  readonly isStoredJson: boolean;
}

/** Returns the lineage of each result column. */
export function computeLineage({ root, columns }: BoundQuery): ColumnLineage[] {
  const originsById = new Map<number, Origin>();
  const inputs = new Map<number, Expression[]>();
  const aggregatedIds = new Set<number>();
  const addInputs = ({ id }: ColumnRef, expressions: readonly Expression[]): void => {
    const columnInputs = inputs.getOrInsert(id, []);
    for (const input of expressions) columnInputs.push(input);
  };
  const { relations } = collectRelationNodes(root);
  const recursions = new Map(relations.flatMap((node) => (node.kind === 'recursion' ? [[node.id, node]] : [])));
  const addInputsByPosition = (outputColumns: readonly ColumnRef[], rows: readonly (readonly Expression[])[]): void => {
    for (const row of rows) for (const [index, column] of outputColumns.entries()) addInputs(column, [row[index]!]);
  };

  for (const node of relations) {
    if (node.kind === 'scan') {
      for (const { column, source } of node.columns)
        originsById.set(column.id, { table: node.table, column: source.name });
    }
    if (node.kind === 'unnest') addInputs(node.column, [node.list]);
    if (node.kind === 'values') addInputsByPosition(node.columns, node.rows);
    if (node.kind === 'previous') addInputsByPosition(node.columns, [recursions.get(node.id)!.columns]);
    if (node.kind === 'set' || node.kind === 'recursion') {
      addInputsByPosition(node.columns, getChildren(node).relations.map(getOutputColumns));
    }
    const assignments = node.kind === 'project' ? node.items : node.kind === 'aggregate' ? node.keys : [];
    for (const { column, expression } of assignments) addInputs(column, [expression]);
    const calls = node.kind === 'aggregate' ? node.aggregates : node.kind === 'window' ? node.functions : [];
    for (const { column, args } of calls) {
      addInputs(column, args);
      aggregatedIds.add(column.id);
    }
  }

  return columns.map(({ column }) => {
    const origins = new Map<string, Origin>();
    const visitedIds = new Set<number>();
    const pendingExpressions: Expression[] = [column];
    let isStoredJson = true;
    // The loop also visits the nodes that it appends to `pendingExpressions`.
    for (const node of pendingExpressions) {
      if (node.kind === 'column') {
        if (visitedIds.has(node.id)) continue;
        visitedIds.add(node.id);
        const origin = originsById.get(node.id);
        if (origin) origins.set(JSON.stringify(origin), origin);
      }
      isStoredJson &&= node.kind === 'column' && !aggregatedIds.has(node.id) && node.type.isJson === true;
      for (const input of node.kind === 'column' ? (inputs.get(node.id) ?? []) : listOperands(node))
        pendingExpressions.push(input);
    }
    return { origins: [...origins.values()], isStoredJson };
  });
}

function listOperands(node: Expression): readonly Expression[] {
  if (!('args' in node)) return [];
  return 'relation' in node && node.kind !== 'exists' ? [...node.args, ...getOutputColumns(node.relation)] : node.args;
}

/** Returns the sorted names of the tables and virtual tables that the statement references directly. */
export function listReferencedTables(root: Relation): string[] {
  const { relations } = collectRelationNodes(root);
  const names = new Set<string>();
  // `relations` is in post-order, so the descendants of a virtual table directly precede it and can be skipped.
  for (let index = relations.length - 1; index >= 0; index--) {
    const node = relations[index]!;
    if (node.kind === 'scan') names.add(node.table);
    if (node.kind !== 'virtual') continue;
    names.add(node.name);
    index -= collectRelationNodes(node.input).relations.length;
  }
  return [...names].sort();
}
