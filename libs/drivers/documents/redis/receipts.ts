import type { AttemptContext, PruneMode } from '#connector';
import { databaseClock } from '#runtime';
import { createReceiptsUnavailableError, type Receipt, type ReceiptStore } from '../store.ts';
import { PREPARE_TIMEOUT_MS } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import { TOMBSTONE_STATE } from '../../base/receipts.ts';
import { COMMIT_SCRIPT } from './commit-script.ts';
import type { RedisCommand, RedisServer } from './server.ts';
import { getReceiptsKey, HISTORY_KEY, ORDER_KEY } from './storage-format.ts';

/** ARGV: the cursor, and the time before which a record must have last changed. */
const PRUNE_HISTORY_SCRIPT = `local page = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 1000)
local threshold = tonumber(ARGV[2])
for index = 1, #page[2], 2 do
  if tonumber(string.match(page[2][index + 1], '^%d+')) < threshold then redis.call('HDEL', KEYS[1], page[2][index]) end
end
return page[1]`;

const TOMBSTONE_SCRIPT = `for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  if tonumber(field) then redis.call('HSET', KEYS[1], field, '${TOMBSTONE_STATE}') else redis.call('HDEL', KEYS[1], field) end
end`;

export class RedisReceipts implements ReceiptStore {
  private isReady = false;

  constructor(
    private readonly sourceName: string,
    private readonly server: RedisServer,
  ) {}

  /** Runs the commit script with no edits, which verifies Redis 7 and access to the receipt keys. */
  async prepare(): Promise<void> {
    if (this.isReady) return;
    try {
      await this.server.sendCommands(performance.now() + PREPARE_TIMEOUT_MS, [
        ['EVAL', COMMIT_SCRIPT, 1, ORDER_KEY, '[]'],
      ]);
    } catch (error) {
      throw error instanceof SourceError && error.kind === 'rejected'
        ? createReceiptsUnavailableError(this.sourceName, error.message)
        : error;
    }
    this.isReady = true;
  }

  find(attempt: AttemptContext, deadline: number): Promise<Receipt | undefined> {
    return this.runAndReadReceipt([], attempt, deadline);
  }

  async claim(attempt: AttemptContext, deadline: number): Promise<Receipt> {
    return (
      (await this.runAndReadReceipt(
        [['HSETNX', getReceiptsKey(attempt.saga), attempt.step, TOMBSTONE_STATE]],
        attempt,
        deadline,
      )) ?? {
        state: TOMBSTONE_STATE,
      }
    );
  }

  async prune(sagas: readonly string[], pruneMode: PruneMode, deadline: number): Promise<void> {
    const commands = sagas
      .map(getReceiptsKey)
      .map((key): RedisCommand => (pruneMode === 'remove' ? ['DEL', key] : ['EVAL', TOMBSTONE_SCRIPT, 1, key]));
    await this.server.sendCommands(deadline, commands);
  }

  async pruneRowHistory(minAgeMs: number, cursor: string | undefined, deadline: number): Promise<string | undefined> {
    const command: RedisCommand = [
      'EVAL',
      PRUNE_HISTORY_SCRIPT,
      1,
      HISTORY_KEY,
      cursor ?? '0',
      databaseClock.now() - minAgeMs,
    ];
    const nextCursor = ((await this.server.sendCommands(deadline, [command]))[0] as Buffer | undefined)?.toString();
    return nextCursor === '0' ? undefined : nextCursor;
  }

  private async runAndReadReceipt(
    commands: RedisCommand[],
    { saga, step }: AttemptContext,
    deadline: number,
  ): Promise<Receipt | undefined> {
    const readCommand: RedisCommand = ['HMGET', getReceiptsKey(saga), step, `${step}:order`, `${step}:content`];
    const replies = await this.server.sendCommands(deadline, [...commands, readCommand]);
    const [state, order, content] = ((replies.at(-1) ?? []) as (Buffer | null)[]).map((bytes) => bytes?.toString());
    return state === undefined ? undefined : { state: state as Receipt['state'], order: Number(order), content };
  }
}
