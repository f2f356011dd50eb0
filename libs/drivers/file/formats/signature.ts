import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { FileFormat } from '#storage/upload-paths';
import { createUnreadableFileError } from '../errors.ts';
import type { UploadedFile } from '../tables.ts';

const COMPOUND_FILE = '\xd0\xcf\x11\xe0';
const ENCRYPTED_PART = Buffer.from('EncryptedPackage', 'utf16le');

const SIGNATURES: readonly (readonly [start: string | RegExp, kind: string, ...formats: FileFormat[]])[] = [
  ['PK\x03\x04', 'a zip archive or a workbook', 'Excel', 'Delta', 'Iceberg'],
  ['PAR1\x15', 'a Parquet file', 'Parquet'],
  ['Obj\x01', 'an Avro file', 'Avro'],
  [/^(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"/, 'JSON', 'Json'],
  [/^(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html)/i, 'HTML or XML'],
  ['%PDF-', 'a PDF document'],
  ['\x1f\x8b', 'compressed with gzip'],
  [COMPOUND_FILE, 'in the old .xls format'],
];

/** Throws an error that names the actual format if the file's first bytes do not match the declared `format`. */
export async function assertFormatSignature({ path, name, format }: UploadedFile): Promise<void> {
  const head = (await buffer(createReadStream(path, { end: 255 }))).toString('latin1');
  if (head === '') throw createUnreadableFileError(`"${name}" is empty.`);
  if (head.startsWith(COMPOUND_FILE) && (await isEncrypted(path))) {
    throw createUnreadableFileError(
      `"${name}" is protected by a password.`,
      'Save a copy without the password, and upload that.',
    );
  }
  const signature = SIGNATURES.find(([start]) =>
    typeof start === 'string' ? head.startsWith(start) : start.test(head),
  );
  if (!signature) return;
  const [, kind, ...formats] = signature;
  if (formats.includes(format)) return;
  throw createUnreadableFileError(
    `"${name}" is ${kind}, so it cannot be read in the format ${format}.`,
    formats.length > 0 ? `Specify the format ${formats.join(' or ')}.` : 'Save it as .xlsx or CSV, and upload that.',
  );
}

/** The directory entries of a compound file are aligned, so a name never spans two chunks. */
async function isEncrypted(path: string): Promise<boolean> {
  for await (const chunk of createReadStream(path)) if ((chunk as Buffer).includes(ENCRYPTED_PART)) return true;
  return false;
}
