import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { VirtualTable } from '#client';
import { Code } from '../code/code.tsx';
import { OpenInPlayground } from '../query/open-in-playground.tsx';
import { Preview } from '../query/preview.tsx';
import { buildPreviewSql } from '../query/sql-text.ts';
import { api, mayChange } from '../shell/session.ts';
import { DeleteButton } from '../ui/delete-button.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { Page } from '../ui/page.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { Lineage } from './lineage.tsx';
import { VirtualTableEditor } from './virtual-table-editor.tsx';
import './catalog.css';

export default function VirtualTablePage({ name }: { name: string }): ReactNode {
  const table = useQuery({ queryKey: ['virtual table', name], queryFn: () => api.getVirtualTable(name) });
  return (
    <Page
      title={name}
      parent={{ label: 'Virtual tables', to: '/virtual-tables' }}
      description={table.data?.description}
      actions={
        table.data && (
          <>
            {mayChange(table.data) && (
              <DeleteButton name={name} redirectTo="/virtual-tables" onDelete={() => api.deleteVirtualTable(name)}>
                Queries can then no longer name it. The tables that it reads stay.
              </DeleteButton>
            )}
            <OpenInPlayground sql={buildPreviewSql(name)} />
          </>
        )
      }
    >
      <Loaded query={table}>{(loadedTable) => <VirtualTableDetails table={loadedTable} />}</Loaded>
    </Page>
  );
}

function VirtualTableDetails({ table }: { table: VirtualTable }): ReactNode {
  const { name, sql, error } = table;
  const statement = mayChange(table) ? (
    <VirtualTableEditor table={table} />
  ) : (
    <div className="padded">
      <Code label="SQL" text={sql} language="sql" />
    </div>
  );
  return (
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      <Tabs
        label="Contents"
        tabs={[
          { id: 'lineage', label: 'Lineage', content: <Lineage name={name} /> },
          { id: 'sql', label: 'SQL', content: statement },
          { id: 'preview', label: 'Preview', content: <Preview table={name} /> },
        ]}
      />
    </>
  );
}
