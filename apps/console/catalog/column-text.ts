import type { Column } from '#client';
import { splitList } from '../ui/fields.tsx';

const COMMA_AFTER_TYPE =
  /(?<=\S +(?:string|int|long|float|double|decimal|bool|datetime|guid|date|time|json|binary)(?:\([^()]*\))?(?: not null)? *),/gi;

export function formatColumnType({ type, precision, scale }: Pick<Column, 'type' | 'precision' | 'scale'>): string {
  return precision === undefined ? type : `${type}(${precision},${scale ?? 0})`;
}

export function formatColumn(column: Column): string {
  return `${column.name} ${formatColumnType(column)}${column.isNullable === false ? ' not null' : ''}`;
}

/** Parses one column for each line of `text`. A comma after a type also ends a column, but a comma in a name does not. */
export function parseColumns(text: string): Column[] {
  return splitList(text.replaceAll(COMMA_AFTER_TYPE, '\n'), '\n').map((line) => {
    const [, name, type, precision, scale, notNull] =
      /^(.+?)\s+(\w+)(?:\((\d+), ?(-?\d+)\))?( not null)?$/i.exec(line) ?? [];
    if (!name) throw new SyntaxError(`The line “${line}” is not a column’s name and its type.`);
    const size = precision && { precision: Number(precision), scale: Number(scale) };
    return { name, type: type as Column['type'], ...size, ...(notNull && { isNullable: false }) };
  });
}
