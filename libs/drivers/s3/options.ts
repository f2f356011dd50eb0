import { IsOptional } from 'class-validator';
import { FILE_FORMATS, type FileFormat } from '#storage/upload-paths';
import { IsBoolean, IsOneOf, IsSingleLineString } from '#http/server';
import { FileOptions } from '../file/options.ts';

/** A capability's options. A source may set them as defaults for all its capabilities. */
export class ObjectOptions extends FileOptions {
  @IsOptional() @IsOneOf(FILE_FORMATS) format?: FileFormat;
}

export class S3Options extends ObjectOptions {
  @IsOptional() @IsSingleLineString(2000) endpoint?: string;
  @IsOptional() @IsSingleLineString(100) region?: string;
  @IsOptional() @IsBoolean() forcePathStyle?: boolean;
  @IsOptional() @IsOneOf(['ambient']) credentials?: 'ambient';
  @IsOptional() @IsSingleLineString(10_000) sessionToken?: string;
}
