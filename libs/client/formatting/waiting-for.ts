import type { WaitingFor } from '../api-types.ts';

/** Returns a phrase that completes "The saga is waiting for …". */
export function formatWaitingFor({ kind, name }: WaitingFor): string {
  const subject = { lock: 'the lock', source: 'the paused source', rate_limit: 'the rate limit of the source' }[kind];
  return `${subject} "${name}"`;
}
