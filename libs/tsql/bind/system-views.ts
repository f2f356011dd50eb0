import { createCall, createCastCall, createTextLiteral } from '../tree/build.ts';
import { INT, INTERNAL, NTEXT, type SqlType } from '../tree/types.ts';
import { type Binder, type BoundTable, buildProjection, type SystemView } from './context.ts';

/** Names compare without regard to case, as they do in a statement. */
const NAME_TYPE: SqlType = {
  ...NTEXT,
  collation: { ignoresCase: true, ignoresAccents: false, ignoresTrailingSpaces: true },
  collationOrigin: 'clause',
};

/** Binds the rows of `view` as one JSON literal, which DuckDB reads much faster than a long `VALUES` list. */
export function bindSystemView({ columnTypes, rows }: SystemView, binder: Binder): BoundTable {
  const json = JSON.stringify(rows);
  binder.countTextNodes(json);
  const row = binder.createColumn(INTERNAL);
  const list = createCall('SYSTEM_VIEW', INTERNAL, `from_json($1, '[["VARCHAR"]]')`, [createTextLiteral(json)]);
  const items = Object.entries(columnTypes).map(([name, type], index) => ({
    name,
    expression: createCastCall('SYSTEM_VIEW', type === 'int' ? INT : NAME_TYPE, `($1)[${index + 1}]`, [row]),
  }));
  return buildProjection(binder, { kind: 'unnest', column: row, list }, items);
}
