import { SearchX } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatCount } from '#client/formatting';
import { updateSearchParams, useSearchParams } from '../shell/router.ts';
import { Button } from './button.tsx';
import { SearchBox } from './fields.tsx';
import { Loaded } from './loaded.tsx';
import { EmptyState } from './notice.tsx';
import { Card } from './page.tsx';
import { type Column, Table } from './table.tsx';

interface SearchableTableProps<Row> {
  readonly label: string;
  readonly query: { readonly data: readonly Row[] | undefined; readonly error: Error | null };
  readonly getRowKey: (row: Row) => string;
  /** Returns the text that a search matches against. Defaults to `getRowKey`. */
  readonly getSearchText?: (row: Row) => string;
  readonly columns: readonly Column<Row>[];
  /** Shown when there are no rows at all. */
  readonly children: ReactNode;
}

const PAGE_SIZE = 200;

/** A table whose rows are all fetched at once, and filtered in the browser. */
export function SearchableTable<Row>({
  label,
  query,
  getRowKey,
  getSearchText = getRowKey,
  columns,
  children,
}: SearchableTableProps<Row>): ReactNode {
  const { search = '' } = useSearchParams();
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  return (
    <Loaded query={query}>
      {(allRows) => {
        if (allRows.length === 0) return <Card>{children}</Card>;
        const rows = allRows.filter((row) => getSearchText(row).toLowerCase().includes(search.trim().toLowerCase()));
        return (
          <>
            <div className="row">
              <SearchBox
                label={`Search ${label.toLowerCase()}`}
                value={search}
                onChange={(text) => updateSearchParams({ search: text })}
              />
            </div>
            <Card>
              {rows.length === 0 ? (
                <EmptyState icon={SearchX} title="Nothing matches" />
              ) : (
                <Table label={label} rows={rows.slice(0, visibleCount)} getRowKey={getRowKey} columns={columns} />
              )}
              {rows.length > visibleCount && (
                <div className="card-foot">
                  <Button onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>Show more</Button>
                  <span className="muted">{formatCount(rows.length)} in all</span>
                </div>
              )}
            </Card>
          </>
        );
      }}
    </Loaded>
  );
}
