import type { Condition } from '#connector';
import { SQL_OPERATORS } from '../../base/commands.ts';
import type { TableColumn } from '../multi-statement/dialect.ts';
import { toSortableInstant } from './instants.ts';
import { quoteText } from './values.ts';

/** Exceeds the difference between a stored text's own date and its date in UTC. */
const MARGIN_DAYS = 2;

/**
 * Compares a date or time column by instant. SQLite compares text, in which `2024-05-01 12:00` is less than
 * `2024-05-01T10:00`. Returns undefined for other columns, and for operands that are not ISO 8601.
 */
export function buildTimeCondition(
  { sql, schemaColumn }: TableColumn,
  { operator, value }: Condition,
): string | undefined {
  if (schemaColumn.type !== 'Date' && schemaColumn.type !== 'DateTime') return undefined;
  const operands = operator === 'in' && Array.isArray(value) ? value : [value];
  const instants = operands
    .filter((operand) => operand !== null)
    .map((operand) => (typeof operand === 'string' ? toSortableInstant(operand) : undefined));
  if (instants.length === 0 || !instants.every((instant) => instant !== undefined)) return undefined;

  const literals = instants.sort().map(quoteText);
  const test = operator === 'in' ? `IN (${literals.join(', ')})` : `${SQL_OPERATORS[operator]} ${literals[0]}`;
  const parts = [`kiwi_instant(${sql}) ${test}`];
  // These bounds on the stored text let SQLite use an index on the column. date() is NULL past the year 9999.
  if (['eq', 'in', 'gt', 'gte'].includes(operator))
    parts.push(`${sql} > coalesce(date(${literals[0]}, '-${MARGIN_DAYS} days'), '')`);
  if (['eq', 'in', 'lt', 'lte'].includes(operator))
    parts.push(`${sql} < coalesce(date(${literals.at(-1)}, '+${MARGIN_DAYS} days'), 'z')`);
  return `(${parts.join(' AND ')}${operands.includes(null) ? ` OR ${sql} IS NULL` : ''})`;
}
