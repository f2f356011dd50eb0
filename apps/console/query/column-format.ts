import { type Json, type QueryResult, type ResultColumn, textOfValue } from '#client';
import { countDecimals, padDecimals } from '#client/formatting';

interface ColumnFormat {
  /** The column's width in characters. */
  readonly widthChars: number;
  readonly className?: string;
  readonly formatValue: (value: Json | undefined) => string;
}

const MIN_WIDTH_CHARS = 6;
const MAX_WIDTH_CHARS = 48;
const SAMPLE_ROW_COUNT = 200;
/**
 * Values are padded to a column's declared scale only up to this. A larger scale is usually a default, not a deliberate
 * choice.
 */
const MAX_PADDED_SCALE = 4;
const NUMERIC_TYPES = new Set(['int', 'long', 'float', 'double', 'decimal']);
const LINE_BREAK = /\r\n?|\n/g;
/** East Asian scripts and full-width forms, which are about two characters wide. */
const WIDE_CHARACTER = /[\u2e80-\ud7a3\uff00-\uff60]/g;
const POSITIONAL_FORMAT = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 38 });

export function computeColumnFormat({ name, type, scale = 0 }: ResultColumn, rows: QueryResult['rows']): ColumnFormat {
  const isNumeric = NUMERIC_TYPES.has(type);
  // A truncated number would be misread as another number, so every row of a numeric column is measured.
  const measuredRows = isNumeric ? rows : [...rows.slice(0, SAMPLE_ROW_COUNT), ...rows.slice(-SAMPLE_ROW_COUNT)];
  const computeMax = (getSize: (value: Json | undefined) => number): number =>
    measuredRows.reduce((max, row) => Math.max(max, getSize(row[name])), 0);
  const observedScale = type === 'decimal' ? computeMax((value) => countDecimals(formatFullValue(value, type))) : 0;
  const decimalCount = scale <= MAX_PADDED_SCALE ? Math.max(scale, observedScale) : observedScale;
  const formatValue = (value: Json | undefined): string =>
    padDecimals(
      formatFullValue(value, type)
        .slice(0, 4 * MAX_WIDTH_CHARS)
        .replaceAll(LINE_BREAK, '↵'),
      decimalCount,
    );
  const maxLength = Math.max(
    MIN_WIDTH_CHARS,
    estimateWidthChars(name),
    computeMax((value) => estimateWidthChars(formatValue(value))),
  );
  return { widthChars: Math.min(MAX_WIDTH_CHARS, maxLength), className: isNumeric ? 'number' : undefined, formatValue };
}

/** Formats `value` without truncation. A decimal never gets an exponent. */
export function formatFullValue(value: Json | undefined, type: ResultColumn['type']): string {
  const text = textOfValue(value);
  return type === 'decimal' && typeof value === 'number' && text.includes('e') ? POSITIONAL_FORMAT.format(value) : text;
}

function estimateWidthChars(text: string): number {
  return text.length + (text.match(WIDE_CHARACTER)?.length ?? 0);
}
