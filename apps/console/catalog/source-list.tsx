import { Database, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount } from '#client/formatting';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { hasScope } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { Badge, EmptyState } from '../ui/notice.tsx';
import { Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';
import { useCatalog } from './catalog.ts';
import { SourceForm } from './source-form.tsx';
import { getSourceKindLabel } from './source-kinds.ts';
import { SourceStateBadges } from './source-state.tsx';

export default function SourceList(): ReactNode {
  const { form } = useSearchParams();
  const { data, error } = useCatalog();
  const countCapabilities = (source: string): number =>
    data!.capabilities.filter(({ dataSourceName }) => dataSourceName === source).length;
  return (
    <Page
      title="Sources"
      description="The databases, services and files that sagas and queries can reach."
      actions={
        hasScope('admin') && (
          <Button kind="primary" icon={Plus} onClick={() => updateSearchParams({ form: 'add' })}>
            Add a source
          </Button>
        )
      }
    >
      <SearchableTable
        label="Sources"
        query={{ data: data?.sources, error }}
        getRowKey={({ name }) => name}
        getSearchText={(source) => `${source.name} ${getSourceKindLabel(source)}`}
        columns={[
          {
            title: 'Name',
            kind: 'name',
            renderCell: ({ name }) => (
              <Link className="row-link" to={buildUrl('sources', name)}>
                {name}
              </Link>
            ),
          },
          {
            title: 'Type',
            renderCell: (source) => (
              <>
                <Badge>{getSourceKindLabel(source)}</Badge> <SourceStateBadges source={source} />
              </>
            ),
          },
          {
            title: 'Connection',
            kind: 'wide',
            renderCell: (source) => <code className="muted">{source.connectionStringTemplate}</code>,
          },
          { title: 'Capabilities', kind: 'number', renderCell: ({ name }) => formatCount(countCapabilities(name)) },
        ]}
      >
        <EmptyState icon={Database} title="No sources yet">
          Add a database or a service, and discover its tables. A file becomes a source when you upload it.
        </EmptyState>
      </SearchableTable>
      {form === 'add' && <SourceForm onClose={() => updateSearchParams({ form: undefined })} />}
    </Page>
  );
}
