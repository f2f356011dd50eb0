import type { Condition } from '#connector';
import type { Json } from '#json';

const DATE_WITH_NONZERO_TIME = /^\d{4}-\d\d-\d\d[T ][0:.]*[1-9]/;

/**
 * Rewrites a condition on a DATE column whose operand has a time of day. Converting the operand to DATE would drop the
 * time, although a stored date means midnight and so is earlier than the operand.
 */
export function toDateCondition(condition: Condition): Condition {
  const { operator, value } = condition;
  if (operator === 'in' && Array.isArray(value)) return { ...condition, value: value.filter((item) => !hasTime(item)) };
  if (!hasTime(value)) return condition;
  if (operator === 'eq') return { ...condition, operator: 'in', value: [] };
  if (operator === 'ne') return { ...condition, value: null };
  return { ...condition, operator: operator === 'lt' || operator === 'lte' ? 'lte' : 'gt' };
}

function hasTime(value: Json): boolean {
  return typeof value === 'string' && DATE_WITH_NONZERO_TIME.test(value);
}
