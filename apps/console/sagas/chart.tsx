import { type KeyboardEvent, type ReactNode, useState } from 'react';
import type { SagaCounts, SagaStatus } from '#client';
import { formatCount, formatDuration } from '#client/formatting';
import { navigate, buildUrl } from '../shell/router.ts';
import { formatLabel } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { getStatusTone } from '../ui/status.tsx';
import { SAGA_STATUSES, sumCounts } from './counts.ts';

const COMPACT_FORMAT = new Intl.NumberFormat('en', { notation: 'compact' });
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const HOUR_MS = 3_600_000;

interface ChartProps {
  readonly title: string;
  readonly counts: SagaCounts;
  readonly statuses: readonly SagaStatus[];
}

/**
 * A stacked bar chart. The legend shows the counts of the bar selected by pointer or arrow keys, or else of the whole
 * period.
 */
export function Chart({ title, counts: { buckets, bucketMs }, statuses }: ChartProps): ReactNode {
  const [activeFrom, setActiveFrom] = useState<string>();
  const activeBucket = buckets.find(({ from }) => from === activeFrom);
  const legendBuckets = activeBucket ? [activeBucket] : buckets;
  const axisMax = computeAxisMax(Math.max(...buckets.map((bucket) => sumCounts({ buckets: [bucket] }, statuses))));
  const presentStatuses = statuses.filter((status) => sumCounts({ buckets }, [status]) > 0);
  const statusFilter = statuses === SAGA_STATUSES ? undefined : statuses.join();
  const openSagaList = (from: string): void =>
    navigate(
      buildUrl('sagas', undefined, {
        status: statusFilter,
        from,
        to: new Date(Date.parse(from) + bucketMs - 1).toISOString(),
      }),
    );
  const activeIndex = activeBucket ? buckets.indexOf(activeBucket) : buckets.length;
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    const offset = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (offset) setActiveFrom(buckets[Math.max(0, activeIndex + offset)]?.from);
    else if (key === 'Enter' && activeBucket) openSagaList(activeBucket.from);
  };
  const caption = activeBucket
    ? `${DATE_FORMAT.format(new Date(activeBucket.from))}, ${TIME_FORMAT.format(new Date(activeBucket.from))}`
    : `Sagas per ${formatDuration(bucketMs).replace(/^1 /, '')}`;
  return (
    <Card title={title} actions={<span className="chart-caption">{caption}</span>}>
      <div
        className="chart"
        role="slider"
        tabIndex={0}
        aria-label={`${title} over time, in ${buckets.length} bars`}
        aria-valuemin={0}
        aria-valuemax={buckets.length}
        aria-valuenow={activeIndex}
        aria-valuetext={`${activeBucket ? caption : 'The whole period'}: ${sumCounts({ buckets: legendBuckets }, statuses)}`}
        onKeyDown={onKeyDown}
        onBlur={() => setActiveFrom(undefined)}
      >
        <div className="chart-scale">
          {[axisMax, axisMax / 2, 0].map((value) => (
            <span key={value}>{COMPACT_FORMAT.format(value)}</span>
          ))}
        </div>
        <div className="chart-bars" onPointerLeave={() => setActiveFrom(undefined)}>
          {buckets.map(({ from, counts }) => (
            <div
              key={from}
              className={from === activeFrom ? 'active' : undefined}
              onPointerEnter={() => setActiveFrom(from)}
              onClick={() => openSagaList(from)}
            >
              {presentStatuses
                .filter((status) => counts[status] > 0)
                .map((status) => (
                  <span
                    key={status}
                    data-tone={getStatusTone(status)}
                    style={{ height: `${(100 * counts[status]) / axisMax}%` }}
                  />
                ))}
            </div>
          ))}
        </div>
        <div className="chart-times">
          {[0, 1, 2, 3].map((quarter) => (
            <span key={quarter}>
              {(bucketMs < HOUR_MS ? TIME_FORMAT : DATE_FORMAT).format(
                new Date(buckets[(quarter * buckets.length) / 4]!.from),
              )}
            </span>
          ))}
        </div>
      </div>
      <ul className="legend">
        {presentStatuses.length === 0 && <li className="muted">None in this period.</li>}
        {presentStatuses.map((status) => (
          <li key={status} data-tone={getStatusTone(status)}>
            <span className="muted">{formatLabel(status)}</span>
            {formatCount(sumCounts({ buckets: legendBuckets }, [status]))}
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** Rounds `maxCount` up to a round, even number, so that the middle axis label is an integer. */
function computeAxisMax(maxCount: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, maxCount / 2)));
  return 2 * unit * Math.max(1, Math.ceil(maxCount / 2 / unit));
}
