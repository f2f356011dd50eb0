import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { formatCount, formatDuration } from '#client/formatting';
import { Code, JsonSection } from '../code/code.tsx';
import { api } from '../shell/session.ts';
import { formatInstant } from '../ui/format.ts';
import { hasErrorCode } from '../ui/errors.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { Card, DescriptionList, Page } from '../ui/page.tsx';
import { StatusBadge } from '../ui/status.tsx';
import { FetchList, SpanWaterfall } from './fetches.tsx';
import { OpenInPlayground } from './open-in-playground.tsx';

const MAX_RETRY_COUNT = 10;
const RETRY_DELAY_MS = 500;

export default function LoggedQuery({ name: requestId }: { name: string }): ReactNode {
  const query = useQuery({
    queryKey: ['query', requestId],
    queryFn: () => api.getQuery(requestId),
    // The node that ran the query stores its entry after the response, so another node may not find it yet.
    retry: (retryCount, error) => retryCount < MAX_RETRY_COUNT && hasErrorCode(error, 'NOT_FOUND'),
    retryDelay: RETRY_DELAY_MS,
  });
  const { data } = query;
  return (
    <Page
      title="Query"
      parent={{ label: 'Query Log', to: '/query-log' }}
      badge={data && <StatusBadge status={data.status} />}
      description={<code>{requestId}</code>}
      actions={data && <OpenInPlayground sql={data.originalSql} parameters={data.parameters} />}
    >
      <Loaded query={query}>
        {({ error, originalSql, parameters, startedAt, keyName, totalMs, rowCount, timeline, sourceSummaries }) => (
          <>
            {error && <Notice tone="bad">{error.detail}</Notice>}
            <Card>
              <div className="stack padded">
                <DescriptionList
                  items={{
                    Started: formatInstant(startedAt),
                    Duration: formatDuration(totalMs),
                    Rows: rowCount !== undefined && formatCount(rowCount),
                    Key: keyName,
                  }}
                />
                <Code label="Statement" text={originalSql} language="sql" />
                {Object.keys(parameters).length > 0 && <JsonSection label="Parameters" value={parameters} />}
              </div>
            </Card>
            <Card title="Timeline">
              <SpanWaterfall spans={timeline} />
            </Card>
            {sourceSummaries.length > 0 && (
              <Card title="Fetches">
                <FetchList fetches={sourceSummaries} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
