import { useQuery } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { StoredFile } from '#client';
import { formatBytes, formatSheets } from '#client/formatting';
import { type Catalog, useCatalog } from '../catalog/catalog.ts';
import { OpenInPlayground } from '../query/open-in-playground.tsx';
import { Preview } from '../query/preview.tsx';
import { buildPreviewSql } from '../query/sql-text.ts';
import { buildUrl } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { DeleteButton } from '../ui/delete-button.tsx';
import { formatInstant } from '../ui/format.ts';
import { Loading } from '../ui/loaded.tsx';
import { Badge, Notice } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { TableForm } from './table-form.tsx';
import { listFileTables } from './tables.ts';

const PARENT_LINK = { label: 'Files', to: '/files' };

export default function FilePage({ name: fileId }: { name: string }): ReactNode {
  const file = useQuery({ queryKey: ['file', fileId], queryFn: () => api.getFile(fileId) });
  const catalog = useCatalog();
  if (file.data && catalog.data) return <FileDetails file={file.data} catalog={catalog.data} />;
  return (
    <Page title="File" parent={PARENT_LINK}>
      <Loading error={file.error ?? catalog.error} />
    </Page>
  );
}

function FileDetails({ file, catalog }: { file: StoredFile; catalog: Catalog }): ReactNode {
  const capabilities = listFileTables(file, catalog);
  const tableNames = capabilities.map(({ tableName }) => tableName);
  const [isAdding, setAdding] = useState(false);
  const needsTable = tableNames.length === 0;
  return (
    <Page
      title={file.originalName}
      parent={PARENT_LINK}
      badge={<Badge>{file.format}</Badge>}
      description={`${formatBytes(file.sizeBytes)} · ${formatInstant(file.uploadedAt)}`}
      actions={
        <>
          <DeleteButton
            name={file.originalName}
            redirectTo="/files"
            onDelete={() => api.deleteFile(file.fileId, { withTables: true })}
          >
            The upload is deleted permanently{tableNames.length > 0 && `, with its tables: ${tableNames.join(', ')}`}.
          </DeleteButton>
          {tableNames.length > 0 && (
            <Button icon={Plus} aria-expanded={isAdding} onClick={() => setAdding(!isAdding)}>
              Another table
            </Button>
          )}
        </>
      }
    >
      {(isAdding || needsTable) && <TableForm file={file} catalog={catalog} onAdded={() => setAdding(false)} />}
      {capabilities.map(({ tableName: table, workbook }) => (
        <Card
          key={table}
          title={`Table ${table}`}
          actions={
            hasScope('query') && (
              <>
                <LinkButton kind="quiet" to={buildUrl('capabilities', table)}>
                  Columns and options
                </LinkButton>
                <OpenInPlayground sql={buildPreviewSql(table)} />
              </>
            )
          }
        >
          {workbook && <p className="padded muted">Sheets: {formatSheets(workbook)}</p>}
          {hasScope('query') ? (
            <Preview table={table} />
          ) : (
            <Notice tone="plain">A key with the scope “query” can see this table’s rows.</Notice>
          )}
        </Card>
      ))}
    </Page>
  );
}
