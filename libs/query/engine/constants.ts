import { LRUCache } from 'lru-cache';
import { emitExpression, type Expression } from '#tsql';
import type { ConstantEvaluator } from '../core/conditions.ts';
import { EngineError } from './errors.ts';
import type { QueryWorkspace } from './workspace.ts';

const MAX_CACHE_CHARACTERS = 1024 * 1024;
const MAX_ENTRY_CHARACTERS = 16_000;

/**
 * Evaluates constant expressions such as `DATEADD(day, -7, GETDATE())` in DuckDB, so that filters with them can be
 * pushed down.
 */
export class ConstantFolder {
  /** By statement. The current time and the parameters are literals in it, so its values never change. */
  private readonly rows = new LRUCache<string, readonly unknown[]>({
    maxSize: MAX_CACHE_CHARACTERS,
    maxEntrySize: MAX_ENTRY_CHARACTERS,
    sizeCalculation: (row, sql) => sql.length + row.join().length,
  });

  async foldConstants(workspace: QueryWorkspace, constants: readonly Expression[]): Promise<ConstantEvaluator> {
    const emitConstant = (constant: Expression): string => emitExpression(constant, () => '');
    const sqlExpressions = [...new Set(constants.map(emitConstant))];
    if (sqlExpressions.length === 0) return () => undefined;
    const statement = `SELECT ${sqlExpressions.map((sql) => `CAST(${sql} AS VARCHAR)`).join(', ')}`;
    const row = this.rows.get(statement) ?? (await this.queryRow(workspace, statement));
    const values = new Map(sqlExpressions.map((sql, index) => [sql, row[index]]));
    return (constant) => {
      const value = values.get(emitConstant(constant));
      if (typeof value !== 'string') return undefined;
      return constant.type.kind === 'bit' ? String(Number(value === 'true')) : value;
    };
  }

  private async queryRow(workspace: QueryWorkspace, statement: string): Promise<readonly unknown[]> {
    try {
      const [row = []] = await workspace.queryRows(statement);
      this.rows.set(statement, row);
      return row;
    } catch (error) {
      // The query reports this error itself if it evaluates the expression.
      if (error instanceof EngineError) return [];
      throw error;
    }
  }
}
