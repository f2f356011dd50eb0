import { useQuery } from '@tanstack/react-query';
import { CircleCheck, Plus, Workflow } from 'lucide-react';
import type { ReactNode } from 'react';
import type { SagaCounts, SagaStatus } from '#client';
import { formatCount, formatCountWithNoun } from '#client/formatting';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { LinkButton } from '../ui/button.tsx';
import { SegmentedControl } from '../ui/fields.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { EmptyState, type Tone } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Chart } from './chart.tsx';
import { FAILURE_STATUSES, PERIODS, SAGA_STATUSES, sumCounts, useSagaCounts } from './counts.ts';
import { SagaTable } from './saga-table.tsx';
import './overview.css';

export default function Overview(): ReactNode {
  const search = useSearchParams();
  const { period, label } = PERIODS.find((option) => option.period === search.period) ?? PERIODS[1]!;
  const counts = useSagaCounts(period);
  return (
    <Page
      title="Overview"
      description={`${label}, by the time of submission.`}
      actions={
        <>
          <SegmentedControl
            label="Period"
            value={period}
            onChange={(value) => updateSearchParams({ period: value })}
            options={PERIODS.map((option) => [option.period, option.period])}
          />
          <LinkButton to="/editor" kind="primary" icon={Plus}>
            New saga
          </LinkButton>
        </>
      }
    >
      <Loaded query={counts}>
        {(data) => (
          <>
            <MetricCards counts={data} />
            <div className="columns">
              <Chart title="Throughput" counts={data} statuses={SAGA_STATUSES} />
              <Chart title="Failures" counts={data} statuses={FAILURE_STATUSES} />
            </div>
          </>
        )}
      </Loaded>
      <LatestSagas title="Needs attention" status="needs_attention">
        <p className="row padded muted">
          <CircleCheck className="toned" data-tone="good" /> No saga is waiting for an operator.
        </p>
      </LatestSagas>
      <LatestSagas title="Latest sagas">
        <EmptyState icon={Workflow} title="No sagas yet" action={<LinkButton to="/editor">Open the editor</LinkButton>}>
          Add a source under Catalog, then write a saga in the editor or send one to POST /api/sagas.
        </EmptyState>
      </LatestSagas>
    </Page>
  );
}

function MetricCards({ counts }: { counts: SagaCounts }): ReactNode {
  const { underWay, needingAttention, openGaps } = counts;
  const succeededCount = sumCounts(counts, ['succeeded']);
  const failedCount = sumCounts(counts, FAILURE_STATUSES);
  // Rounded down, so that 100% means that no saga failed.
  const successRate =
    succeededCount + failedCount === 0
      ? '–'
      : `${Math.floor((1000 * succeededCount) / (succeededCount + failedCount)) / 10}%`;
  const renderMetric = (to: string, label: string, value: string, note: string, tone?: Tone): ReactNode => (
    <Link to={to} className="card metric">
      <span className="label">{label}</span>
      <strong className={tone && 'toned'} data-tone={tone}>
        {value}
      </strong>
      <span className="muted">{note}</span>
    </Link>
  );
  const buildListUrl = (statuses: readonly SagaStatus[], from?: string): string =>
    buildUrl('sagas', undefined, { status: statuses.join(), from });
  const periodStart = counts.buckets[0]!.from;
  return (
    <div className="columns metrics">
      {renderMetric(
        buildListUrl([], periodStart),
        'Submitted',
        formatCount(sumCounts(counts, SAGA_STATUSES)),
        `${formatCount(succeededCount)} succeeded`,
      )}
      {renderMetric(
        buildListUrl(FAILURE_STATUSES, periodStart),
        'Success rate',
        successRate,
        `${formatCount(failedCount)} failed`,
      )}
      {renderMetric(
        buildListUrl(['running', 'compensating']),
        'In progress',
        formatCount(underWay),
        'Running or compensating',
      )}
      {renderMetric(
        hasScope('operate') ? '/gaps' : buildListUrl(['needs_attention']),
        'Open gaps',
        formatCount(openGaps),
        `${formatCountWithNoun(needingAttention, 'saga')} blocked`,
        openGaps > 0 ? 'bad' : undefined,
      )}
    </div>
  );
}

function LatestSagas({
  title,
  status,
  children,
}: {
  title: string;
  status?: SagaStatus;
  children: ReactNode;
}): ReactNode {
  const page = useQuery({
    queryKey: ['latest', status],
    queryFn: () => api.listSagas({ status, limit: status ? 5 : 8 }),
    refetchInterval: 5000,
  });
  const seeAllLink = (
    <LinkButton kind="quiet" to={buildUrl('sagas', undefined, { status })}>
      See all
    </LinkButton>
  );
  return (
    <Card title={title} actions={seeAllLink}>
      <Loaded query={page}>
        {({ sagas }) => (sagas.length > 0 ? <SagaTable label={title} sagas={sagas} /> : children)}
      </Loaded>
    </Card>
  );
}
