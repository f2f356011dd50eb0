import { IsOptional } from 'class-validator';
import { Is, IsPageSize } from '#http/server';

export class LockQueryDto {
  /** The page size. 50 when omitted. */
  @IsOptional() @IsPageSize() limit?: string;
  /** The `nextCursor` of the previous page. */
  @IsOptional()
  @Is(
    'the "nextCursor" of an earlier page',
    (text) => typeof text === 'string' && /^[\w-]+$/.test(text) && !Buffer.from(text, 'base64url').includes(0),
  )
  cursor?: string;
}

export class LockDto {
  name!: string;
  team!: string;
  /** The saga that holds the lock. Null while the first waiter still needs another of its locks. */
  sagaId!: string | null;
  waiterCount!: number;
}

export class LockPageDto {
  locks!: LockDto[];
  nextCursor!: string | null;
}
