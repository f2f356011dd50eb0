// Writes canonical CSV values as the JSON that DuckDB would write.
import type { CsvTable } from '../core/csv-table.ts';
import type { ResultColumn } from '../core/result-columns.ts';

const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = '\\'.charCodeAt(0);
const SPACE = ' '.charCodeAt(0);
const TILDE = '~'.charCodeAt(0);

const JSON_SERIALIZERS: Partial<Record<ResultColumn['type'], (text: string, column: ResultColumn) => string>> = {
  int: (text) => text,
  long: (text) => text,
  decimal: (text, { scale }) => {
    const [integerPart, fraction = ''] = text.split('.');
    return scale ? `${integerPart}.${fraction.padEnd(scale, '0')}` : text;
  },
  double: (text) => formatDouble(Number(text)),
  bool: (text) => String(text.startsWith('t') || text === '1'),
  string: (text) => JSON.stringify(text),
  Guid: (text) => `"${text}"`,
  Date: (text) => `"${text}"`,
  Time: (text) => `"${trimFractionZeros(text)}"`,
  DateTime: (text) => `"${text.slice(0, 10)}T${trimFractionZeros(text.slice(11).replace('Z', ''))}Z"`,
};

export function canWriteJson({ type }: ResultColumn): boolean {
  return type in JSON_SERIALIZERS;
}

/** Appends to `buffer`. It copies most values by character, which is several times faster than making strings. */
export class JsonWriter {
  private length = 0;

  constructor(private readonly buffer: Buffer) {}

  /** Whether more was written than `buffer` holds. */
  get hasOverflowed(): boolean {
    return this.length > this.buffer.length;
  }

  copyContent(): Buffer {
    return Buffer.from(this.buffer.subarray(0, this.length));
  }

  writeBytes(bytes: Buffer): void {
    const { buffer, length } = this;
    for (let index = 0; index < bytes.length; index++) buffer[length + index] = bytes[index]!;
    this.length += bytes.length;
  }

  writeValue(table: CsvTable, rowIndex: number, columnIndex: number, column: ResultColumn): void {
    const start = table.getOffset(rowIndex, columnIndex);
    const end = table.getOffset(rowIndex, columnIndex + 1) - 1;
    if (end > start && this.copyValue(table.text, start, end, column)) return;
    const text = table.readValue(rowIndex, columnIndex);
    const json = text === null ? 'null' : JSON_SERIALIZERS[column.type]!(text, column);
    if (!this.hasOverflowed) this.buffer.write(json, this.length);
    this.length += Buffer.byteLength(json);
  }

  /** Copies the value from `start` to `end` of `csv` if its JSON has the same characters, and returns whether it did. */
  private copyValue(csv: string, start: number, end: number, { type, scale }: ResultColumn): boolean {
    const hasAllDigits = type === 'decimal' && (!scale || (end - start > scale && csv[end - scale - 1] === '.'));
    const isQuoted = type === 'string' || type === 'Guid' || type === 'Date';
    if (!isQuoted && !hasAllDigits && type !== 'int' && type !== 'long') return false;
    const { buffer } = this;
    let { length } = this;
    if (isQuoted) buffer[length++] = QUOTE;
    for (let offset = start; offset < end; offset++) {
      const code = csv.charCodeAt(offset);
      if (code < SPACE || code > TILDE || code === QUOTE || code === BACKSLASH) return false;
      buffer[length++] = code;
    }
    if (isQuoted) buffer[length++] = QUOTE;
    this.length = length;
    return true;
  }
}

function formatDouble(value: number): string {
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e16))
    return value.toExponential().replace(/(?<=e.)\d$/, '0$&');
  return `${Object.is(value, -0) ? '-' : ''}${value}${Number.isInteger(value) ? '.0' : ''}`;
}

function trimFractionZeros(time: string): string {
  return time.includes('.') ? time.replace(/\.?0*$/, '') : time;
}
