import { type SagaRequest, stringifyJson } from '#client';
import { formatCountWithNoun, formatDuration } from '#client/formatting';

const SETTING_NAMES = [
  'timeoutMs',
  'onFailure',
  'locks',
  'lockTimeoutMs',
  'webhookUrl',
  'webhookRetry',
  'sensitive',
  'retentionDays',
] as const;

type SagaSettings = Pick<SagaRequest, (typeof SETTING_NAMES)[number]>;

/** Returns the settings that a saga request and a definition have in common. */
export function pickSagaSettings(source: SagaSettings): SagaSettings {
  return Object.fromEntries(SETTING_NAMES.map((name) => [name, source[name]]));
}

/** Returns the items of a `DescriptionList` for the settings that are set. */
export function describeSagaSettings(settings: SagaSettings): Record<string, string | undefined> {
  const { timeoutMs, onFailure, locks, lockTimeoutMs, sensitive, retentionDays } = settings;
  return {
    Timeout: timeoutMs === undefined ? undefined : formatDuration(timeoutMs),
    'On failure': onFailure === 'pause' ? 'Pauses, and undoes nothing' : undefined,
    Locks: locks?.map((lock) => (typeof lock === 'string' ? lock : stringifyJson(lock))).join(', '),
    'Lock timeout': lockTimeoutMs === undefined ? undefined : formatDuration(lockTimeoutMs),
    'Sensitive values': sensitive?.join(', '),
    'Erased after': retentionDays === undefined ? undefined : formatCountWithNoun(retentionDays, 'day'),
  };
}
