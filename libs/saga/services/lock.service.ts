import { Injectable } from '@nestjs/common';
import { getTeamFilter, type Principal } from '#auth';
import type { LockPageDto, LockQueryDto } from '../api/dto/locks.dto.ts';
import { parseStoredLockName } from '../store/lock-names.ts';
import { LockRepository } from '../store/lock.repository.ts';
import { type SagaResponse, SagaResultStream } from './saga-response.ts';

const DEFAULT_LIMIT = '50';

/** Reports which sagas hold and wait for locks. */
@Injectable()
export class LockService {
  constructor(private readonly locks: LockRepository) {}

  /** A cursor is the stored name of the previous page's last lock, in base64url. */
  async listLocks({ cursor = '', limit = DEFAULT_LIMIT }: LockQueryDto, caller: Principal): Promise<LockPageDto> {
    const rows = await this.locks.listLocks(
      getTeamFilter(caller).team,
      Buffer.from(cursor, 'base64url').toString(),
      Number(limit) + 1,
    );
    const locks = rows.slice(0, Number(limit));
    const nextCursor = rows.length > locks.length ? Buffer.from(locks.at(-1)!.storedName).toString('base64url') : null;
    return {
      locks: locks.map(({ storedName, ...lock }) => ({ ...parseStoredLockName(storedName), ...lock })),
      nextCursor,
    };
  }

  /** If saga `id` waits for its locks, returns `response` with the name of one that is taken. */
  withBlockingLock(id: string, response: SagaResponse): SagaResponse | Promise<SagaResponse> {
    if (response instanceof SagaResultStream || response.waitingFor?.kind !== 'lock') return response;
    return this.locks.findBlockingLock(id).then(
      (name) => ({ ...response, waitingFor: name === undefined ? undefined : { kind: 'lock', name } }),
      // The saga is stored, so a failure of this query must not fail its submission.
      () => response,
    );
  }
}
