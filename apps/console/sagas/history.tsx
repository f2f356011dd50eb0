import type { ReactNode } from 'react';
import type { SagaEvent } from '#client';
import { formatDuration } from '#client/formatting';
import { formatInstant, formatLabel } from '../ui/format.ts';
import { VirtualList } from '../ui/virtual-list.tsx';
import type { Tone } from '../ui/notice.tsx';
import { getStatusTone } from '../ui/status.tsx';

const EVENT_TONES: Record<string, Tone> = {
  aborted: 'bad',
  retrying: 'warn',
  in_doubt: 'warn',
  opened: 'warn',
  repaired: 'good',
};

export function History({ events }: { events: readonly SagaEvent[] }): ReactNode {
  const originMs = Date.parse(events[0]!.at);
  const renderEvent = (event: SagaEvent): ReactNode => {
    const { at: timestamp, type, stepId, signal, attempt = 1, action, by, message, note, retryAt } = event;
    const eventKind = type.slice(type.indexOf('_') + 1);
    const details = [
      attempt > 1 && `attempt ${attempt}`,
      action && formatLabel(action).toLowerCase(),
      by && `by ${by}`,
      retryAt && `again in ${formatDuration(Math.max(0, Date.parse(retryAt) - Date.parse(timestamp)))}`,
    ];
    return (
      <div className="event">
        <time dateTime={timestamp} title={formatInstant(timestamp)}>
          +{formatDuration(Math.max(0, Date.parse(timestamp) - originMs))}
        </time>
        <span data-tone={EVENT_TONES[eventKind] ?? getStatusTone(eventKind)} />
        <div>
          {formatLabel(type)} <strong>{stepId ?? signal}</strong>{' '}
          <span className="muted">{details.filter(Boolean).join(', ')}</span>
          <div className="muted">{message ?? note}</div>
        </div>
      </div>
    );
  };
  return <VirtualList label="History" rows={events} rowHeight={35} renderRow={renderEvent} />;
}
