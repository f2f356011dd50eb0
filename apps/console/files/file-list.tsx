import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { StoredFile } from '#client';
import { formatBytes } from '#client/formatting';
import { useCatalog } from '../catalog/catalog.ts';
import { Link, buildUrl } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { Badge } from '../ui/notice.tsx';
import { RelativeTime, Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';
import { DropZone } from './drop-zone.tsx';
import { listFileTables } from './tables.ts';

export default function FileList(): ReactNode {
  const files = useQuery({ queryKey: ['files'], queryFn: () => api.listFiles() });
  const catalog = useCatalog().data;
  const renderTableNames = (file: StoredFile): ReactNode =>
    catalog &&
    (listFileTables(file, catalog)
      .map(({ tableName }) => tableName)
      .join(', ') || <Badge tone="warn">Not a table yet</Badge>);
  return (
    <Page title="Files" description="Upload a file, and query it like any table.">
      <DropZone />
      <SearchableTable
        label="Files"
        query={files}
        getRowKey={({ fileId }) => fileId}
        getSearchText={({ originalName }) => originalName}
        columns={[
          {
            title: 'Name',
            kind: 'name',
            renderCell: ({ fileId, originalName }) => (
              <Link className="row-link" to={buildUrl('files', fileId)}>
                {originalName}
              </Link>
            ),
          },
          { title: 'Format', renderCell: ({ format }) => <Badge>{format}</Badge> },
          { title: 'Tables', kind: 'wide', renderCell: renderTableNames },
          { title: 'Size', kind: 'number', renderCell: ({ sizeBytes }) => formatBytes(sizeBytes) },
          {
            title: 'Uploaded',
            kind: 'number',
            renderCell: ({ uploadedAt }) => <RelativeTime timestamp={uploadedAt} />,
          },
        ]}
      >
        <p className="padded muted">Nothing has been uploaded yet.</p>
      </SearchableTable>
    </Page>
  );
}
