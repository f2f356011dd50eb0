// Display formatting shared by the CLI and the console.

export { formatAuditDetails } from './audit.ts';
export { formatErasure } from './erasure.ts';
export { formatWaitingFor } from './waiting-for.ts';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;
const DECIMAL_PATTERN = /^(-?\d+)(?:\.(\d+))?$/;

export function formatCount(count: number): string {
  return count.toLocaleString('en');
}

export function formatCountWithNoun(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toPrecision(3))} s`;
  const roundedMs = Math.round(ms / 1000) * 1000;
  const unitIndex = UNITS.findIndex(([, unitMs]) => roundedMs >= unitMs);
  const [[unit, unitMs], [minorUnit, minorUnitMs]] = [UNITS[unitIndex]!, UNITS[unitIndex + 1]!];
  const minor = Math.floor((roundedMs % unitMs) / minorUnitMs);
  return `${Math.floor(roundedMs / unitMs)} ${unit}${minor > 0 ? ` ${minor} ${minorUnit}` : ''}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function formatAge(timestamp: string, now: number): string {
  const ms = now - Date.parse(timestamp);
  if (Math.abs(ms) < 5000) return 'just now';
  const [unit, unitMs] = UNITS.find(([, unitMs]) => Math.abs(ms) >= unitMs)!;
  const span = `${Math.floor(Math.abs(ms) / unitMs)} ${unit}`;
  return ms > 0 ? `${span} ago` : `in ${span}`;
}

/**
 * Pads a decimal with trailing zeros, which JSON drops, so that decimal points align in a column. Returns other text
 * unchanged.
 */
export function padDecimals(text: string, decimalCount: number): string {
  const [, integerPart, fraction = ''] = (decimalCount > 0 && DECIMAL_PATTERN.exec(text)) || [];
  return integerPart ? `${integerPart}.${fraction.padEnd(decimalCount, '0')}` : text;
}

export function countDecimals(text: string): number {
  return DECIMAL_PATTERN.exec(text)?.[2]?.length ?? 0;
}

/** Lists the sheets of a workbook, and marks `sheet`, which the table reads. */
export function formatSheets({ sheet, sheets }: { sheet: string; sheets: readonly string[] }): string {
  return sheets.map((name) => (name === sheet ? `${name} (read)` : name)).join(', ');
}

/** Returns each of a saga's labels as `key:value`, the form that the `label` filter takes. */
export function formatLabels(labels: Readonly<Record<string, string>> = {}): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}:${value}`);
}
