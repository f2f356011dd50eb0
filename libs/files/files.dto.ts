import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { FILE_FORMATS, type FileFormat } from '#storage/upload-paths';
import { IsSingleLineString, IsOneOf, IsText } from '#http/server';

export class UploadFieldsDto {
  /** Defaults to the name of the file that is sent or copied. */
  @IsOptional() @IsSingleLineString(1000) fileName?: string;
  /** Taken from the extension when omitted. Delta and Iceberg tables are zips, and need it. */
  @IsOptional() @IsOneOf(FILE_FORMATS) format?: FileFormat;
}

/** Takes `fileName` and `contentBase64`, or `storageId`, `areaId` and `relativePath`. */
export class NewFileDto extends UploadFieldsDto {
  @IsOptional() @IsText() contentBase64?: string;
  @IsOptional() @IsSingleLineString(100) storageId?: string;
  @IsOptional() @IsSingleLineString(100) areaId?: string;
  /** The file's path in the area. */
  @IsOptional() @IsSingleLineString(4000) relativePath?: string;
}

export class FileFormDto extends UploadFieldsDto {
  @ApiProperty({ type: 'string', format: 'binary' }) file!: string;
}

export class FileDto {
  fileId!: string;
  originalName!: string;
  /** The `connectionStringTemplate` of a `File` source that reads this file. */
  relativePath!: string;
  sizeBytes!: number;
  @ApiProperty({ enum: FILE_FORMATS }) format!: FileFormat;
  uploadedAt!: Date;
}

export class FileListDto {
  files!: FileDto[];
}
