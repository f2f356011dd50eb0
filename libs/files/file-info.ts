import { extname, win32 } from 'node:path';
import { FabricError } from '#errors';
import { FILE_FORMATS, type FileFormat, detectFormatFromName } from '#storage/upload-paths';
import { isSingleLineString } from '#http/server';

export interface FileInfo {
  readonly originalName: string;
  readonly format: FileFormat;
}

/** Returns an upload's format, and its name without the directories that some clients send. */
export function resolveFileInfo(fileName: string | undefined, requestedFormat: FileFormat | undefined): FileInfo {
  const originalName = win32.basename(fileName ?? '');
  if (!isSingleLineString(originalName, 255) || /^\.\.?$/.test(originalName)) {
    const detail = 'The file needs a name of 1 to 255 characters, none a control character.';
    throw new FabricError('INVALID_FIELD', detail, { pointer: '/fileName' });
  }
  const extension = extname(originalName).toLowerCase();
  const format = requestedFormat ?? detectFormatFromName(originalName);
  if (format) return { originalName, format };
  throw new FabricError('INVALID_FIELD', `The name "${originalName}" has no extension of a supported format.`, {
    pointer: '/format',
    hint: /^\.(xlsb?|ods)$/.test(extension)
      ? 'Save the workbook as .xlsx.'
      : `Set "format" to one of ${FILE_FORMATS.join(', ')}.`,
  });
}
