import type { ReactNode } from 'react';
import type { Capability } from '#client';
import { Link, buildUrl } from '../shell/router.ts';
import { Badge } from '../ui/notice.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';

export const CAPABILITY_KIND_LABELS = {
  Table: 'Table',
  SpRead: 'Procedure that reads',
  SpWrite: 'Procedure that writes',
};

interface CapabilityTableProps {
  readonly query: { readonly data: Capability[] | undefined; readonly error: Error | null };
  /** Shown when there are no capabilities. */
  readonly children: ReactNode;
}

export function CapabilityTable(props: CapabilityTableProps): ReactNode {
  return (
    <SearchableTable
      {...props}
      label="Capabilities"
      getRowKey={({ tableName }) => tableName}
      getSearchText={({ tableName, dataSourceName }) => `${tableName} ${dataSourceName}`}
      columns={[
        {
          title: 'Name',
          kind: 'name',
          renderCell: ({ tableName }) => (
            <Link className="row-link" to={buildUrl('capabilities', tableName)}>
              {tableName}
            </Link>
          ),
        },
        { title: 'Source', kind: 'name', renderCell: ({ dataSourceName }) => dataSourceName },
        {
          title: 'Kind',
          renderCell: ({ kind }) => (
            <Badge tone={kind === 'Table' ? 'plain' : 'busy'}>{CAPABILITY_KIND_LABELS[kind]}</Badge>
          ),
        },
        {
          title: 'Columns',
          kind: 'wide',
          renderCell: ({ columns }) => <span className="muted">{columns.map(({ name }) => name).join(', ')}</span>,
        },
        { title: 'Filter pushdown', renderCell: ({ predicateCapabilities }) => predicateCapabilities },
      ]}
    />
  );
}
