import { randomFillSync } from 'node:crypto';
import { v7 } from 'uuid';
import { databaseClock } from '#runtime';

// A saga's internal id is a version 7 UUID, which starts with a timestamp, so ids sort in order of submission.

const ID_BYTES = 16;
/** One call to `randomFillSync` costs about the same for many ids as for one. */
const randomPool = new Uint8Array(256 * ID_BYTES);
let poolOffset = randomPool.length;

export function createInternalId(): string {
  if (poolOffset === randomPool.length) {
    randomFillSync(randomPool);
    poolOffset = 0;
  }
  return v7({ msecs: databaseClock.now(), random: randomPool.subarray(poolOffset, (poolOffset += ID_BYTES)) });
}

/** Returns the timestamp in `id`, in epoch milliseconds. */
export function parseIdTime(id: string): number {
  return parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}

/** The index of the version digit in a UUID's text. Erasure changes that digit of a saga's id from 7 to 8. */
export const ID_VERSION_INDEX = 14;

/** Whether `id` is that of the row which keeps the `sagaId` of an erased saga taken. */
export function isErasedId(id: string): boolean {
  return id[ID_VERSION_INDEX] === '8';
}

/** Returns the id that the saga in row `id` had when it ran. */
export function toOriginalId(id: string): string {
  return `${id.slice(0, ID_VERSION_INDEX)}7${id.slice(ID_VERSION_INDEX + 1)}`;
}

/** Returns the lowest (`fillDigit` is '0') or highest ('f') id with the timestamp `time`. */
export function buildIdBound(time: number, fillDigit: '0' | 'f'): string {
  return Math.max(0, time).toString(16).padStart(12, '0').padEnd(32, fillDigit);
}
