import { FabricError } from '#errors';
import type { FileOptions } from './options.ts';

export function createUnreadableFileError(detail: string, hint?: string): FabricError {
  return new FabricError('UNREADABLE_FILE', detail, { hint });
}

/** Creates the error for a file with two interpretations. `valueHint` says how to set `option` to select one. */
export function createAmbiguousFileError(option: keyof FileOptions, detail: string, valueHint: string): FabricError {
  return new FabricError('AMBIGUOUS_FILE', `${detail} Set the option "${option}" ${valueHint}.`, {
    pointer: `/options/${option}`,
    hint: 'Both a data source and a capability take "options".',
  });
}

export function createUnsupportedFeatureError(feature: string): FabricError {
  return new FabricError('UNSUPPORTED', `The table uses ${feature}, which cannot be read.`);
}

export function createPathOutsideTableError(path: string): FabricError {
  return new FabricError('PATH_OUTSIDE_ROOT', `The path ${quoteExcerpt(path)} resolves outside the table's directory.`);
}

export function assertUnpackedSize(maxBytes: number, byteCount: number): void {
  if (byteCount <= maxBytes) return;
  throw new FabricError('LIMIT_EXCEEDED', `The file unpacks to more than the limit of ${maxBytes} bytes.`, {
    hint: 'The setting KIWI_MAX_UNPACKED_BYTES raises it.',
  });
}

/** Quotes `text` from a file for an error message, truncated to 100 characters. */
export function quoteExcerpt(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}
