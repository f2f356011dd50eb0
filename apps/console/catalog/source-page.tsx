import { useMutation, useQuery } from '@tanstack/react-query';
import { Pencil, PlugZap, Plus, RefreshCw, ScanSearch, Table2 } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import type { Source } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { JsonSection } from '../code/code.tsx';
import { updateSearchParams, useSearchParams } from '../shell/router.ts';
import { api, refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { DeleteButton } from '../ui/delete-button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Badge, EmptyState, Notice } from '../ui/notice.tsx';
import { Card, DescriptionList, Page } from '../ui/page.tsx';
import { showToast } from '../ui/toasts.tsx';
import { useFreshForm } from '../ui/use-fresh-form.ts';
import { CapabilityForm } from './capability-form.tsx';
import { CapabilityTable } from './capability-table.tsx';
import { canEditSource, useCatalog } from './catalog.ts';
import { DiscoveryDialog } from './discovery.tsx';
import { SourceForm } from './source-form.tsx';
import { getSourceKindLabel } from './source-kinds.ts';
import { describeSourceOptions } from './source-options.tsx';
import { SourceStateBadges, usePauseButton } from './source-state.tsx';

export default function SourcePage({ name }: { name: string }): ReactNode {
  const { form, test: shouldTest } = useSearchParams();
  const source = useQuery({ queryKey: ['source', name], queryFn: () => api.getDataSource(name) });
  const isEditing = useFreshForm(form === 'edit', source);
  const { data } = source;
  const tables = useCatalog(({ capabilities }) =>
    capabilities.filter(({ dataSourceName }) => dataSourceName === data?.name),
  );
  const { mutate: startTest, ...test } = useMutation({ mutationFn: () => api.testDataSource(name) });
  const columnRefresh = useMutation({
    async mutationFn() {
      const refreshedTables = await api.discover(name, { refresh: true });
      await refreshQueries();
      showToast(`Refreshed the columns of ${formatCountWithNoun(refreshedTables.length, 'table')}.`);
    },
  });
  const pause = usePauseButton(data);
  useEffect(() => {
    if (!shouldTest) return;
    updateSearchParams({ test: undefined });
    startTest();
  }, [shouldTest, startTest]);
  const tableNames = tables.data?.map(({ tableName }) => tableName) ?? [];
  const closeForm = (): void => updateSearchParams({ form: undefined });
  const hasCapabilities = data?.type !== 'Queue';
  // A REST source cannot list its tables.
  const isDiscoverable = hasCapabilities && data?.type !== 'Rest';
  return (
    <Page
      title={name}
      parent={{ label: 'Sources', to: '/sources' }}
      badge={data && <Badge>{getSourceKindLabel(data)}</Badge>}
      description={data?.description}
      actions={
        data &&
        canEditSource(data) && (
          <>
            <DeleteButton
              name={name}
              redirectTo="/sources"
              onDelete={() => api.deleteDataSource(name, { cascade: tableNames.length > 0 })}
            >
              Only the registration is deleted, not the source’s data.
              {tableNames.length > 0 && ` All its capabilities are deleted with it: ${tableNames.join(', ')}.`}
            </DeleteButton>
            <Button icon={Pencil} onClick={() => updateSearchParams({ form: 'edit' })}>
              Edit
            </Button>
            {pause.button}
            <Button icon={PlugZap} isBusy={test.isPending} onClick={() => startTest()}>
              Test
            </Button>
            {hasCapabilities && (
              <Button icon={Plus} onClick={() => updateSearchParams({ form: 'capability' })}>
                Add a capability
              </Button>
            )}
            {isDiscoverable && tables.data?.some(({ kind }) => kind === 'Table') && (
              <Button icon={RefreshCw} isBusy={columnRefresh.isPending} onClick={() => columnRefresh.mutate()}>
                Refresh columns
              </Button>
            )}
            {isDiscoverable && (
              <Button kind="primary" icon={ScanSearch} onClick={() => updateSearchParams({ form: 'discover' })}>
                Discover tables
              </Button>
            )}
          </>
        )
      }
    >
      <ErrorAlert error={test.error ?? columnRefresh.error ?? pause.error} />
      {test.data && (
        <Notice tone={test.data.ok ? 'good' : 'bad'} role="status">
          <strong>{test.data.ok ? 'The test passed.' : 'The test failed.'}</strong> {test.data.message}
        </Notice>
      )}
      <Loaded query={source}>
        {(loadedSource) => (
          <>
            <SourceDetails source={loadedSource} />
            {hasCapabilities && (
              <CapabilityTable query={tables}>
                <EmptyState icon={Table2} title="No capabilities yet">
                  {isDiscoverable
                    ? 'Discover its tables, so that sagas and queries can name them.'
                    : 'Sagas can call it as it is. To query it, add a capability for each of its lists.'}
                </EmptyState>
              </CapabilityTable>
            )}
            {isEditing && <SourceForm source={loadedSource} onClose={closeForm} />}
            {form === 'capability' && <CapabilityForm sourceName={loadedSource.name} onClose={closeForm} />}
            {form === 'discover' && (
              <DiscoveryDialog source={name} registered={tables.data ?? []} onClose={closeForm} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function SourceDetails({ source }: { source: Source }): ReactNode {
  const { items, driverOptions } = describeSourceOptions(source.options);
  return (
    <Card>
      <div className="stack padded">
        <DescriptionList
          items={{
            'Connection string': <code>{source.connectionStringTemplate}</code>,
            'User name': source.username,
            State: (!source.isActive || source.lastError) && <SourceStateBadges source={source} />,
            Error: source.lastError,
            ...items,
          }}
        />
        <JsonSection label="Options" value={driverOptions} />
      </div>
    </Card>
  );
}
