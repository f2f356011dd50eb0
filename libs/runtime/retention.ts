import type { Settings } from './settings.ts';

const DAY_MS = 86_400_000;

/** Returns how long finished records are retained, and the interval between purges of older records. */
export function getRetention({ retentionDays }: Settings): {
  retentionMs: number;
  intervalMs: number;
} {
  // Keeps the cutoff time after 1970, because some stores reject earlier times.
  const retentionMs = Math.min(Math.ceil(retentionDays * DAY_MS), Date.now());
  return { retentionMs, intervalMs: Math.min(Math.max(retentionMs / 10, 250), 10_000) };
}
