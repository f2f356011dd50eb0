import { createStepFailure } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { type TableChange, type RowImage, projectRows } from '../receipt-content.ts';
import type { ForeignKey, Session, Table } from './dialect.ts';

/** Rows of the change at `changeIndex` that can be written in one batch. */
interface RowBatch {
  readonly changeIndex: number;
  readonly rows: RowImage[];
}

interface RowNode {
  readonly changeIndex: number;
  readonly image: RowImage;
  readonly children: RowNode[];
  parentCount: number;
}

/** Caches the definitions of the tables that one transaction uses. */
export class TableCache {
  private readonly tables = new Map<string, Table>();
  private readonly foreignKeys = new Map<Table, readonly ForeignKey[]>();

  constructor(readonly session: Session) {}

  async getWritableTable(sql: string): Promise<Table> {
    const table = this.tables.get(sql) ?? (await this.session.dialect.lockTable(this.session, sql));
    if (!table || table.name === RECEIPTS_TABLE) throw createStepFailure(`The table ${sql} does not exist.`);
    if (table.readOnlyReason) throw createStepFailure(`${sql} ${table.readOnlyReason}, so a step cannot write to it.`);
    this.tables.set(sql, table);
    return table;
  }

  async listForeignKeysTo(table: Table): Promise<readonly ForeignKey[]> {
    const keys = this.foreignKeys.get(table) ?? (await this.session.dialect.listForeignKeysTo(this.session, table));
    this.foreignKeys.set(table, keys);
    return keys;
  }

  clearTables(): void {
    this.tables.clear();
  }

  /**
   * Sorts complete rows topologically, parents first, for a database that checks foreign keys row by row. Rows that are
   * in a cycle, or depend on one, come last.
   */
  async sortParentsFirst(changes: readonly TableChange[]): Promise<{ batches: RowBatch[]; hasCycle: boolean }> {
    const nodes = changes.map(({ rows }, changeIndex) =>
      rows.map((image): RowNode => ({ changeIndex, image, children: [], parentCount: 0 })),
    );
    const allNodes = nodes.flat();
    for (const [parentIndex, parent] of allNodes.length > 1 ? changes.entries() : []) {
      for (const { table, columns, referenced } of await this.listForeignKeysTo(
        await this.getWritableTable(parent.table),
      )) {
        const childIndex = changes.findIndex((change) => change.table === table);
        if (childIndex < 0) continue;
        const nodesByValue = new Map(
          serializeValues(parent, referenced).map((value, rowIndex) => [value, nodes[parentIndex]![rowIndex]!]),
        );
        for (const [rowIndex, value] of serializeValues(changes[childIndex]!, columns).entries()) {
          const [child, parentNode] = [nodes[childIndex]![rowIndex]!, nodesByValue.get(value)];
          if (value === undefined || !parentNode || parentNode === child) continue;
          parentNode.children.push(child);
          child.parentCount++;
        }
      }
    }
    const layers = [allNodes.filter(({ parentCount }) => parentCount === 0)];
    for (const layer of layers) {
      const nextLayer = layer.flatMap(({ children }) => children).filter((child) => --child.parentCount === 0);
      if (nextLayer.length > 0) layers.push(nextLayer);
    }
    const cyclicNodes = allNodes.filter(({ parentCount }) => parentCount > 0);
    const batches = [...layers, cyclicNodes].flatMap((layer) =>
      changes.map((_change, changeIndex) => ({
        changeIndex,
        rows: layer.filter((node) => node.changeIndex === changeIndex).map(({ image }) => image),
      })),
    );
    return { batches: batches.filter(({ rows }) => rows.length > 0), hasCycle: cyclicNodes.length > 0 };
  }
}

/**
 * Returns the values of the columns `names` in each row, as JSON. Undefined for a row with a NULL, which references
 * nothing.
 */
function serializeValues({ rows, columns }: TableChange, names: readonly string[]): (string | undefined)[] {
  return projectRows(rows, columns, names).map((values) =>
    values.includes(null) ? undefined : JSON.stringify(values),
  );
}
