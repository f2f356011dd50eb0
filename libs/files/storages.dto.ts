import { IsOptional } from 'class-validator';
import { Is, IsSingleLineString, IsNested, IsText } from '#http/server';

const ID_DESCRIPTION = 'up to 99 letters, digits, "_", "." and "-"';
const isId = (id: unknown): boolean => typeof id === 'string' && /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]{0,98}$/u.test(id);

export class AreaDto {
  @Is(ID_DESCRIPTION, isId) id!: string;
  /** A directory relative to the storage's location. `.` is the whole storage. */
  @IsSingleLineString(4000) path!: string;
}

export class NewStorageDto {
  @Is(ID_DESCRIPTION, isId) id!: string;
  /** A directory on the server, or an S3 URL. No response contains it. */
  @IsSingleLineString(4000) location!: string;
  @IsNested([AreaDto]) areas!: AreaDto[];
}

/** An omitted field keeps its value. */
export class StorageChangeDto {
  @IsOptional() @Is(ID_DESCRIPTION, isId) id?: string;
  @IsOptional() @IsSingleLineString(4000) location?: string;
  @IsOptional() @IsNested([AreaDto]) areas?: AreaDto[];
  /** Ignored, so that a response can be sent back. */
  @IsOptional() @IsText() etag?: string;
}

export class StorageDto {
  id!: string;
  areas!: AreaDto[];
  /** The `ETag`, for `If-Match`. */
  etag!: string;
}

export class StorageListDto {
  storages!: StorageDto[];
}
