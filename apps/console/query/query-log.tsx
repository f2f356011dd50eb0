import { History } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, formatDuration } from '#client/formatting';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { api, caller } from '../shell/session.ts';
import { SearchBox, SegmentedControl } from '../ui/fields.tsx';
import { formatLabel } from '../ui/format.ts';
import { useDebounced, usePagedList } from '../ui/hooks.ts';
import { Loaded, LoadMoreButton } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { RelativeTime, Card, Page } from '../ui/page.tsx';
import { StatusBadge } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';

const QUERY_STATUSES = ['succeeded', 'failed', 'cancelled'] as const;

export default function QueryLog(): ReactNode {
  const search = useSearchParams();
  const status = QUERY_STATUSES.find((option) => option === search.status);
  const searchText = useDebounced(search.search?.trim() || undefined);
  const queries = usePagedList(
    ['queries', status, searchText],
    (cursor) => api.listQueries({ status, search: searchText, cursor }),
    (page) => page.queries,
  );
  return (
    <Page
      title="Query Log"
      description={`The queries of ${caller.team === null ? 'all keys' : 'your team'}, newest first.`}
      actions={
        <SegmentedControl<string>
          label="Status"
          value={status ?? ''}
          onChange={(value) => updateSearchParams({ status: value })}
          options={[['', 'All'], ...QUERY_STATUSES.map((option) => [option, formatLabel(option)] as const)]}
        />
      }
    >
      <div className="row">
        <SearchBox
          label="Text in the SQL"
          value={search.search ?? ''}
          onChange={(text) => updateSearchParams({ search: text })}
        />
      </div>
      <Card>
        <Loaded query={queries}>
          {(rows) =>
            rows.length === 0 ? (
              <EmptyState icon={History} title={status || searchText ? 'No query matches' : 'No queries yet'}>
                Each query appears here, with the time that each of its sources took.
              </EmptyState>
            ) : (
              <Table
                label="Queries"
                rows={rows}
                getRowKey={({ requestId }) => requestId}
                columns={[
                  {
                    title: 'Statement',
                    kind: 'wide',
                    renderCell: ({ requestId, originalSql }) => (
                      <Link className="row-link mono" to={buildUrl('query-log', requestId)}>
                        {originalSql}
                      </Link>
                    ),
                  },
                  { title: 'Status', renderCell: (query) => <StatusBadge status={query.status} /> },
                  { title: 'Key', kind: 'name', renderCell: ({ keyName }) => keyName },
                  {
                    title: 'Rows',
                    kind: 'number',
                    renderCell: ({ rowCount }) => rowCount !== undefined && formatCount(rowCount),
                  },
                  { title: 'Duration', kind: 'number', renderCell: ({ totalMs }) => formatDuration(totalMs) },
                  {
                    title: 'Started',
                    kind: 'number',
                    renderCell: ({ startedAt }) => <RelativeTime timestamp={startedAt} />,
                  },
                ]}
              />
            )
          }
        </Loaded>
        <LoadMoreButton query={queries} />
      </Card>
    </Page>
  );
}
