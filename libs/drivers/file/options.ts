import { IsOptional } from 'class-validator';
import { Is, IsIntegerInRange, IsOneOf, IsSingleLineString, isSingleLineString } from '#http/server';
import { toStrptimeFormat } from './type-inference/date-format.ts';

/** The `options` of a file source or capability. */
export class FileOptions {
  @IsOptional()
  @Is(
    'one character, other than a quote or a line end',
    (text) => typeof text === 'string' && /^[^"\r\n\0]$/.test(text),
  )
  delimiter?: string;
  /** How a field escapes a quote: as `""`, as `\"`, or not at all because quotes are ordinary characters. */
  @IsOptional() @IsOneOf(['double', 'backslash', 'none']) quoting?: 'double' | 'backslash' | 'none';
  @IsOptional() @Is('the name of an encoding, such as windows-1252', isEncoding) encoding?: string;
  @IsOptional() @IsSingleLineString(200) sheet?: string;
  /** The 1-based number of the header row, or 0 if the file has no header. */
  @IsOptional() @IsIntegerInRange(0, 1000) headerRow?: number;
  @IsOptional() @IsIntegerInRange(0, 1000) skipAfterHeader?: number;
  @IsOptional() @IsIntegerInRange(0, 1000) skipAtEnd?: number;
  @IsOptional() @IsSingleLineString(1000) rowsPath?: string;
  @IsOptional()
  @Is(
    'a format with a day, a month and a year, such as dd/MM/yyyy',
    (text) => isSingleLineString(text, 100) && !!toStrptimeFormat(text),
  )
  dateFormat?: string;
  @IsOptional() @IsOneOf(['.', ',']) decimalSeparator?: '.' | ',';
  @IsOptional() @IsIntegerInRange(1, Number.MAX_SAFE_INTEGER) concurrency?: number;
}

function isEncoding(label: unknown): boolean {
  try {
    return typeof label === 'string' && new TextDecoder(label).encoding !== '';
  } catch {
    return false;
  }
}
