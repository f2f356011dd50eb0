import { ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import type { AuditEntry } from '#client';
import { formatAuditDetails } from '#client/formatting';
import { buildUrl, Link, updateSearchParams, useSearchParams } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { SearchBox, Select } from '../ui/fields.tsx';
import { useDebounced, usePagedList } from '../ui/hooks.ts';
import { Loaded, LoadMoreButton } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page, RelativeTime } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

const ACTION_LABELS: Record<AuditEntry['action'], string> = {
  source_created: 'Source created',
  source_updated: 'Source updated',
  source_deleted: 'Source deleted',
  capability_created: 'Capability created',
  capability_updated: 'Capability updated',
  capability_deleted: 'Capability deleted',
  virtual_table_created: 'Virtual table created',
  virtual_table_updated: 'Virtual table updated',
  virtual_table_deleted: 'Virtual table deleted',
  definition_created: 'Definition created',
  definition_updated: 'Definition updated',
  definition_deleted: 'Definition deleted',
  key_created: 'Key created',
  key_updated: 'Key updated',
  key_revoked: 'Key revoked',
  storage_created: 'Storage created',
  storage_updated: 'Storage updated',
  storage_deleted: 'Storage deleted',
  file_uploaded: 'File uploaded',
  file_deleted: 'File deleted',
  saga_cancelled: 'Saga cancelled',
  saga_repaired: 'Saga repaired',
  saga_erased: 'Saga erased',
  bulk_operation_created: 'Bulk operation created',
  bulk_operation_stopped: 'Bulk operation stopped',
};

export default function AuditLog(): ReactNode {
  const { action = '', by = '', target = '' } = useSearchParams();
  const filter = {
    action: Object.hasOwn(ACTION_LABELS, action) ? (action as AuditEntry['action']) : undefined,
    by: useDebounced(by) || undefined,
    target: useDebounced(target) || undefined,
  };
  const entries = usePagedList(
    ['audit', filter],
    (cursor) => api.listAuditEntries({ ...filter, cursor }),
    (page) => page.entries,
  );
  return (
    <Page title="Audit" description="Who changed what, newest first.">
      <div className="row">
        <SearchBox label="Exact target" value={target} onChange={(value) => updateSearchParams({ target: value })} />
        <SearchBox label="Exact key name" value={by} onChange={(value) => updateSearchParams({ by: value })} />
        <Select
          label="Action"
          value={filter.action ?? ''}
          onChange={(value) => updateSearchParams({ action: value })}
          options={[['', 'All actions'], ...Object.entries(ACTION_LABELS)]}
        />
      </div>
      <Card>
        <Loaded query={entries}>
          {(rows) =>
            rows.length === 0 ? (
              <EmptyState icon={ScrollText} title="No entries" />
            ) : (
              <Table
                label="Audit entries"
                rows={rows.map((entry, index) => ({ ...entry, index }))}
                getRowKey={({ index }) => String(index)}
                columns={[
                  { title: 'Action', renderCell: (entry) => ACTION_LABELS[entry.action] },
                  { title: 'Target', kind: 'name', renderCell: renderTarget },
                  { title: 'Details', kind: 'wide', renderCell: formatAuditDetails },
                  { title: 'Key', kind: 'name', renderCell: (entry) => entry.by },
                  { title: 'Time', kind: 'number', renderCell: ({ at }) => <RelativeTime timestamp={at} /> },
                ]}
              />
            )
          }
        </Loaded>
        <LoadMoreButton query={entries} />
      </Card>
    </Page>
  );
}

/** Links to all the entries of the target, since the target itself may have been deleted. */
function renderTarget({ target }: AuditEntry): ReactNode {
  return (
    <Link className="row-link mono" to={buildUrl('audit', undefined, { target })}>
      {target}
    </Link>
  );
}
