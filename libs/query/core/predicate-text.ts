import type { Column, ExactPredicate, Field, AggregateCall, Predicate, ScalarExpression, Subquery } from '#connector';

const MAX_DISPLAYED_VALUES = 20;

/** Formats a pushed predicate for display. The text is not sent to any source. */
export function formatPredicate(predicate: Predicate | ExactPredicate): string {
  if ('operands' in predicate) {
    return `(${predicate.operands.map(formatPredicate).join(` ${predicate.kind.toUpperCase()} `)})`;
  }
  if (predicate.kind === 'exists') return `${predicate.isNegated ? 'NOT ' : ''}EXISTS (${formatSubquery(predicate)})`;
  if (predicate.kind === 'scalar') {
    const { left, operator, value } = predicate;
    return `${formatScalarExpression(left)} ${operator} (${formatScalarExpression(value)} FROM ${formatSubquery(predicate)})`;
  }
  if (predicate.kind === 'pair')
    return [formatScalarExpression(predicate.left), predicate.operator, formatScalarExpression(predicate.right)].join(
      ' ',
    );
  const { name, type } = unwrapColumn(predicate.column);
  const isNumber = ['int', 'long', 'float', 'double', 'decimal', 'bool'].includes(type);
  const formatValue = (value: string): string => (isNumber ? value : `'${value.replaceAll("'", "''")}'`);
  if (predicate.kind === 'compare') return `${name} ${predicate.operator} ${formatValue(predicate.value)}`;
  const notPrefix = predicate.isNegated ? 'NOT ' : '';
  if (predicate.kind === 'null') return `${name} IS ${notPrefix}NULL`;
  if (predicate.kind === 'like') return `${name} ${notPrefix}LIKE ${formatValue(predicate.pattern)}`;
  const omittedCount = predicate.values.length - MAX_DISPLAYED_VALUES;
  const values = predicate.values.slice(0, MAX_DISPLAYED_VALUES).map(formatValue).join(', ');
  return `${name} ${notPrefix}IN (${values}${omittedCount > 0 ? `, and ${omittedCount} more` : ''})`;
}

export function formatAggregateCall({ name, isDistinct, operand }: AggregateCall): string {
  return `${name.toUpperCase()}(${isDistinct ? 'DISTINCT ' : ''}${operand ? formatScalarExpression(operand) : '*'})`;
}

function formatSubquery({ tables, where }: Subquery): string {
  const conditions = where.map(formatPredicate).join(' AND ');
  return `${tables.map(({ table }) => table.name).join(', ')}${conditions && ` WHERE ${conditions}`}`;
}

function formatScalarExpression(expression: ScalarExpression): string {
  if (expression.kind === 'aggregate') return formatAggregateCall(expression);
  if (expression.kind === 'average') return formatAggregateCall(expression.sum).replace('SUM', 'AVG');
  if (expression.kind === 'field') return expression.column.name;
  if (expression.kind === 'number') return expression.value;
  return expression.kind === 'case'
    ? 'CASE … END'
    : `(${expression.operands.map(formatScalarExpression).join(` ${expression.operator} `)})`;
}

function unwrapColumn(column: Column | Field): Column {
  return 'kind' in column ? column.column : column;
}
