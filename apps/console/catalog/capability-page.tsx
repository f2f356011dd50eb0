import { useQuery } from '@tanstack/react-query';
import { Pencil } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Capability } from '#client';
import { formatSheets } from '#client/formatting';
import { JsonSection } from '../code/code.tsx';
import { OpenInPlayground } from '../query/open-in-playground.tsx';
import { Preview } from '../query/preview.tsx';
import { buildPreviewSql } from '../query/sql-text.ts';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { DeleteButton } from '../ui/delete-button.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Badge } from '../ui/notice.tsx';
import { Card, DescriptionList, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { useFreshForm } from '../ui/use-fresh-form.ts';
import { CapabilityForm } from './capability-form.tsx';
import { CAPABILITY_KIND_LABELS } from './capability-table.tsx';
import { canEditSource, useCatalog } from './catalog.ts';
import { formatColumnType } from './column-text.ts';

export default function CapabilityPage({ name }: { name: string }): ReactNode {
  const { form } = useSearchParams();
  const capability = useQuery({ queryKey: ['capability', name], queryFn: () => api.getCapability(name) });
  const { data } = capability;
  const isEditing = useFreshForm(form === 'edit', capability);
  const source = useCatalog().data?.sources.find((candidate) => candidate.name === data?.dataSourceName);
  return (
    <Page
      title={name}
      parent={{ label: 'Capabilities', to: '/capabilities' }}
      badge={data && <Badge>{CAPABILITY_KIND_LABELS[data.kind]}</Badge>}
      description={data?.description}
      actions={
        data && (
          <>
            {canEditSource(source) && (
              <>
                <DeleteButton
                  name={name}
                  redirectTo={buildUrl('sources', data.dataSourceName)}
                  onDelete={() => api.deleteCapability(name)}
                >
                  Sagas and queries can then no longer name it. Its data stays at the source.
                </DeleteButton>
                <Button icon={Pencil} onClick={() => updateSearchParams({ form: 'edit' })}>
                  Edit
                </Button>
              </>
            )}
            {data.kind !== 'SpWrite' && <OpenInPlayground sql={buildPreviewSql(data.tableName)} />}
          </>
        )
      }
    >
      <Loaded query={capability}>{(loadedCapability) => <CapabilityDetails capability={loadedCapability} />}</Loaded>
      {data && isEditing && (
        <CapabilityForm
          sourceName={data.dataSourceName}
          capability={data}
          onClose={() => updateSearchParams({ form: undefined })}
        />
      )}
    </Page>
  );
}

function CapabilityDetails({ capability }: { capability: Capability }): ReactNode {
  const { tableName, dataSourceName, kind, columns, keyColumns, parameters, options } = capability;
  const columnTable = (
    <Table
      label="Columns"
      rows={columns}
      columns={[
        { title: 'Name', kind: 'name', renderCell: ({ name }) => <strong>{name}</strong> },
        { title: 'Type', renderCell: (column) => <code>{formatColumnType(column)}</code> },
        {
          title: 'Notes',
          kind: 'wide',
          renderCell: ({ name, isNullable }) => (
            <>
              {keyColumns.includes(name) && <Badge tone="busy">Key</Badge>}{' '}
              {isNullable === false && <Badge>Not null</Badge>}
            </>
          ),
        },
      ]}
    />
  );
  return (
    <>
      <Card>
        <div className="stack padded">
          <DescriptionList
            items={{
              Source: <Link to={buildUrl('sources', dataSourceName)}>{dataSourceName}</Link>,
              'Name at the source': <code>{capability.sourceName}</code>,
              Sheets: capability.workbook && formatSheets(capability.workbook),
              Inputs: parameters?.map(({ name, isRequired }) => (isRequired ? name : `${name} (optional)`)).join(', '),
              'Filter pushdown': capability.predicateCapabilities,
              'Column pushdown': capability.supportsProjection ? 'Yes' : 'No',
              'Paging pushdown': capability.supportsPaging ? 'Yes' : 'No',
              Sagas: hasScope('saga') && (
                <Link to={buildUrl('sagas', undefined, { table: tableName })}>Sagas that use this capability</Link>
              ),
            }}
          />
          {Object.keys(options).length > 0 && <JsonSection label="Options" value={options} />}
        </div>
      </Card>
      {columns.length > 0 && (
        <Tabs
          label="Contents"
          tabs={[
            { id: 'columns', label: 'Columns', content: columnTable },
            ...(kind === 'Table' ? [{ id: 'preview', label: 'Preview', content: <Preview table={tableName} /> }] : []),
          ]}
        />
      )}
    </>
  );
}
