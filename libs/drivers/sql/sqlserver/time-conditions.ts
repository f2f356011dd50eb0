import type { Condition } from '#connector';
import { SQL_OPERATORS } from '../../base/commands.ts';
import type { TableColumn } from '../multi-statement/dialect.ts';
import { encodeValue, buildImageLiteral } from './values.ts';

/**
 * Returns a range condition that compares a time column with a full-precision bound, which converting to the column's
 * type would round. Returns undefined for other conditions. A `datetime` column is excluded, because its values have no
 * exact `datetime2` equivalent.
 */
export function buildTimeCondition(column: TableColumn, { operator, value }: Condition): string | undefined {
  const type = /^(?:smalldatetime|datetime2|datetimeoffset|time)\b/.exec(column.schemaColumn.nativeType ?? '')?.[0];
  if (!type || operator === 'eq' || operator === 'ne' || operator === 'in') return undefined;
  const schemaColumn = { ...column.schemaColumn, nativeType: `${type === 'smalldatetime' ? 'datetime2' : type}(7)` };
  return `${column.sql} ${SQL_OPERATORS[operator]} ${buildImageLiteral(encodeValue(value, column), { ...column, schemaColumn })}`;
}
