import type { PointerEvent, ReactNode } from 'react';

export interface Column<Row> {
  readonly title: string;
  readonly renderCell: (row: Row) => ReactNode;
  /**
   * A `wide` column takes the remaining width, and so does a `wrapped` one, which is never truncated. The title of an
   * `actions` column is visible only to screen readers.
   */
  readonly kind?: 'name' | 'number' | 'wide' | 'wrapped' | 'actions';
}

interface TableProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly getRowKey?: (row: Row) => string;
  readonly columns: readonly Column<Row>[];
}

export function Table<Row>({ label, rows, getRowKey, columns }: TableProps<Row>): ReactNode {
  return (
    <div className="scroller" role="group" aria-label={label} tabIndex={0}>
      <table className="table" aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" className={kind}>
                <span className={kind === 'actions' ? 'visually-hidden' : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={getRowKey?.(row) ?? index}>
              {columns.map(({ title, kind, renderCell }) => (
                <td key={title} className={kind} onPointerEnter={setTooltipIfTruncated}>
                  {renderCell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function setTooltipIfTruncated({ currentTarget: cell }: PointerEvent<HTMLElement>): void {
  cell.title = cell.scrollWidth > cell.clientWidth ? cell.textContent : '';
}
