import { DEFAULT_TEAM } from '#auth';
import type { LockUpdate } from '../core/index.ts';

// Each team has its own names for locks. `kiwi_lock_requests.name` starts with the team between two separators, which
// no lock name can contain. The names of the team `default` have no prefix, as before teams existed.

const SEPARATOR = '\u0001';
const AFTER_SEPARATOR = '\u0002';

export function toStoredLockUpdate(update: LockUpdate | undefined, team = DEFAULT_TEAM): LockUpdate | undefined {
  if (update?.action !== 'request' || team === DEFAULT_TEAM) return update;
  return { ...update, names: update.names.map((name) => SEPARATOR + team + SEPARATOR + name) };
}

export function parseStoredLockName(storedName: string): { name: string; team: string } {
  if (!storedName.startsWith(SEPARATOR)) return { name: storedName, team: DEFAULT_TEAM };
  const [, team, name] = storedName.split(SEPARATOR);
  return { name: name!, team: team! };
}

/** Returns the exclusive bounds of the stored names of `team`, or of all teams. */
export function getStoredLockRange(team: string | undefined): { start: string; end: string | null } {
  if (team === undefined) return { start: '', end: null };
  if (team === DEFAULT_TEAM) return { start: AFTER_SEPARATOR, end: null };
  return { start: SEPARATOR + team + SEPARATOR, end: SEPARATOR + team + AFTER_SEPARATOR };
}
