import type { Table } from './tables.ts';

const MAX_STATEMENTS_PER_SCOPE = 100;

/** Caches the statements that are built for a table, until the table's definition changes. */
export class StatementCache<Value> {
  private readonly entriesByScope = new WeakMap<object, { table: Table; statements: Map<string, Value> }>();

  /** Returns the statements of `scope`, which stands for whatever they depend on besides `table` and their keys. */
  getStatements(table: Table, scope: object = table): Map<string, Value> {
    let entry = this.entriesByScope.get(scope);
    if (entry?.table !== table || entry.statements.size >= MAX_STATEMENTS_PER_SCOPE)
      this.entriesByScope.set(scope, (entry = { table, statements: new Map() }));
    return entry.statements;
  }
}
