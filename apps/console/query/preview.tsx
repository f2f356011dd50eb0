import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api } from '../shell/session.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Grid } from './grid.tsx';
import { buildPreviewSql } from './sql-text.ts';

/** Shows a table's first rows. They are fetched only once per mount, since a read may be expensive for the source. */
export function Preview({ table }: { table: string }): ReactNode {
  const rows = useQuery({
    queryKey: ['preview', table],
    queryFn: ({ signal }) => api.query(buildPreviewSql(table), undefined, { signal }),
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  return (
    <Loaded query={rows}>
      {(result) => <Grid key={result.requestId} label={`First rows of ${table}`} result={result} />}
    </Loaded>
  );
}
