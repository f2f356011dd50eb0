import { ChevronRight, CornerDownLeft, Table2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatCount } from '#client/formatting';
import { type QueryableTable, listQueryableTables, useCatalog } from '../catalog/catalog.ts';
import { hasScope } from '../shell/session.ts';
import { IconButton, LinkButton } from '../ui/button.tsx';
import { SearchBox } from '../ui/fields.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { quoteName, buildPreviewSql } from './sql-text.ts';

interface TableBrowserProps {
  readonly onInsert: (text: string) => void;
  /** Whether the editor is empty. If so, a complete SELECT is inserted rather than only the table's name. */
  readonly isBlank: boolean;
}

const MAX_VISIBLE_TABLES = 300;

export function TableBrowser(props: TableBrowserProps): ReactNode {
  const tables = useCatalog(listQueryableTables);
  const [search, setSearch] = useState('');
  const matchesSearch = ({ name, columns }: QueryableTable): boolean =>
    [name, ...columns.map((column) => column.name)].some((text) => text.toLowerCase().includes(search.toLowerCase()));
  const renderList = (matchingTables: QueryableTable[]): ReactNode => {
    const visibleTables = matchingTables.slice(0, MAX_VISIBLE_TABLES);
    return (
      <div className="scroller">
        {[...new Set(visibleTables.map(({ group }) => group))].map((group) => (
          <div key={group}>
            <div className="label truncate">{group}</div>
            <ul>
              {visibleTables.map(
                (table) => table.group === group && <TableEntry key={table.name} table={table} {...props} />,
              )}
            </ul>
          </div>
        ))}
        {matchingTables.length !== visibleTables.length && (
          <p className="label">Search to see the other {formatCount(matchingTables.length - visibleTables.length)}.</p>
        )}
        {matchingTables.length === 0 && <p className="label">Nothing matches.</p>}
      </div>
    );
  };
  return (
    <section className="card browser" aria-label="Tables">
      <div className="row">
        <SearchBox label="Tables and columns" value={search} onChange={setSearch} />
      </div>
      <Loaded query={tables}>
        {(allTables) =>
          allTables.length > 0 ? (
            renderList(allTables.filter(matchesSearch))
          ) : (
            <EmptyState
              icon={Table2}
              title="No tables yet"
              action={hasScope('files') && <LinkButton to="/files">Upload a file</LinkButton>}
            />
          )
        }
      </Loaded>
    </section>
  );
}

function TableEntry({
  table: { name, columns },
  onInsert,
  isBlank,
}: TableBrowserProps & { table: QueryableTable }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <li>
      <div className="browser-table">
        <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <ChevronRight className="muted" />
          <span className="truncate">{name}</span>
        </button>
        <IconButton
          label={`Insert ${name}`}
          icon={CornerDownLeft}
          onClick={() => onInsert(isBlank ? buildPreviewSql(name) : quoteName(name))}
        />
      </div>
      {isOpen &&
        columns.map((column) => (
          <button
            key={column.name}
            type="button"
            className="browser-column"
            onClick={() => onInsert(quoteName(column.name))}
          >
            <span className="truncate">{column.name}</span>
            <span className="muted">{column.type}</span>
          </button>
        ))}
    </li>
  );
}
