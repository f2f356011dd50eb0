import { Layers, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, buildUrl } from '../shell/router.ts';
import { hasScope } from '../shell/session.ts';
import { LinkButton } from '../ui/button.tsx';
import { Badge, EmptyState } from '../ui/notice.tsx';
import { Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';
import { useCatalog } from './catalog.ts';

export default function VirtualTableList(): ReactNode {
  return (
    <Page
      title="Virtual tables"
      description="Saved queries that can be named like tables."
      actions={
        hasScope('define') && (
          <LinkButton to="/query" kind="primary" icon={Plus}>
            New virtual table
          </LinkButton>
        )
      }
    >
      <SearchableTable
        label="Virtual tables"
        query={useCatalog(({ virtualTables }) => virtualTables)}
        getRowKey={({ name }) => name}
        columns={[
          {
            title: 'Name',
            kind: 'name',
            renderCell: ({ name }) => (
              <Link className="row-link" to={buildUrl('virtual-tables', name)}>
                {name}
              </Link>
            ),
          },
          {
            title: 'Description',
            kind: 'wide',
            renderCell: ({ description }) => <span className="muted">{description}</span>,
          },
          { title: 'Uses', kind: 'name', renderCell: ({ uses }) => uses.join(', ') },
          {
            title: 'Columns',
            kind: 'number',
            renderCell: ({ columns, error }) => (error ? <Badge tone="bad">Broken</Badge> : columns.length),
          },
        ]}
      >
        <EmptyState icon={Layers} title="No virtual tables yet">
          Write a query in the Playground, and save it as a virtual table.
        </EmptyState>
      </SearchableTable>
    </Page>
  );
}
