import { Plus, SearchX, Workflow, X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { BulkFilter, SagaStatus } from '#client';
import { BulkActions } from '../bulk/bulk-actions.tsx';
import { useCatalog } from '../catalog/catalog.ts';
import { navigate, updateSearchParams, useSearchParams } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { SearchBox, Select } from '../ui/fields.tsx';
import { formatInstant, formatLabel } from '../ui/format.ts';
import { usePagedList, useDebounced } from '../ui/hooks.ts';
import { Loaded, LoadMoreButton } from '../ui/loaded.tsx';
import { Badge, EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { FAILURE_STATUSES, PERIODS, SAGA_STATUSES } from './counts.ts';
import { SagaTable } from './saga-table.tsx';

export default function SagaList(): ReactNode {
  const filters = useSearchParams();
  const { status, name, table, period, from, to } = filters;
  const label = useDebounced(filters.label?.trim() || undefined);
  const search = useDebounced(filters.search?.trim() || undefined);
  const hours = PERIODS.find((option) => option.period === period)?.hours;
  const buildFilter = (): BulkFilter => ({
    search,
    status: status?.split(',') as SagaStatus[] | undefined,
    name,
    label,
    table,
    from: hours ? new Date(Date.now() - hours * 3_600_000).toISOString() : from,
    to,
  });
  const sagas = usePagedList(
    ['sagas', search, status, name, label, table, hours, from, to],
    (cursor) => api.listSagas({ ...buildFilter(), cursor }),
    (page) => page.sagas,
  );
  const tables = useCatalog().data?.capabilities.map(({ tableName }) => tableName) ?? [];
  const isFiltered = Object.keys(filters).length > 0;
  const newSagaButton = (
    <LinkButton to="/editor" kind="primary" icon={Plus}>
      New saga
    </LinkButton>
  );
  return (
    <Page title="Sagas" description="Newest first. The list refreshes automatically." actions={newSagaButton}>
      <div className="row">
        <SearchBox
          label="Start of an id or a name"
          value={filters.search ?? ''}
          onChange={(text) => updateSearchParams({ search: text })}
        />
        <SearchBox
          label="Label, as key:value"
          value={filters.label ?? ''}
          onChange={(text) => updateSearchParams({ label: text })}
        />
        <Select
          label="Status"
          value={status ?? ''}
          onChange={(value) => updateSearchParams({ status: value })}
          options={[
            ['', 'Any status'],
            ...[...new Set([...SAGA_STATUSES, ...(status ? [status] : [])])].map((option): [string, string] => [
              option,
              option === FAILURE_STATUSES.join() ? 'Any failure' : formatLabel(option.replaceAll(',', ' or ')),
            ]),
          ]}
        />
        <Select
          label="Table"
          value={table ?? ''}
          onChange={(value) => updateSearchParams({ table: value })}
          options={[...new Set(['', table ?? '', ...tables])].map((option) => [option, option || 'Any table'])}
        />
        <Select
          label="Period"
          value={period ?? ''}
          onChange={(value) => updateSearchParams({ period: value, from: undefined, to: undefined })}
          options={[['', 'Any time'], ...PERIODS.map((option): [string, string] => [option.period, option.label])]}
        />
        {name && <Badge>Named {name}</Badge>}
        {from && <Badge>From {formatInstant(from)}</Badge>}
        {to && <Badge>To {formatInstant(to)}</Badge>}
        {isFiltered && (
          <Button kind="quiet" icon={X} onClick={() => navigate('/sagas', { replace: true })}>
            Clear
          </Button>
        )}
      </div>
      <Card>
        {hasScope('operate') && Object.values(buildFilter()).some(Boolean) && (
          <BulkActions actions={['cancel', 'rerun']} buildFilter={buildFilter} />
        )}
        <Loaded query={sagas}>
          {(rows) => {
            if (rows.length > 0) return <SagaTable label="Sagas" sagas={rows} />;
            return isFiltered ? (
              <EmptyState icon={SearchX} title="No saga matches">
                A search matches the start of an id or a name, in the same letter case.
              </EmptyState>
            ) : (
              <EmptyState icon={Workflow} title="No sagas yet">
                Write one in the editor, or send one to POST /api/sagas.
              </EmptyState>
            );
          }}
        </Loaded>
        <LoadMoreButton query={sagas} />
      </Card>
    </Page>
  );
}
