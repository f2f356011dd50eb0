import type { ReactNode } from 'react';
import { type JsonObject, stringifyJson } from '#client';

/**
 * The images of one row in a gap's details. A null image means that the row did not exist. `current` is absent if the
 * row was not read again.
 */
export interface RowImages {
  readonly key: JsonObject | null;
  readonly before: JsonObject | null;
  readonly written: JsonObject | null;
  readonly current?: JsonObject | null;
}

export function RowComparison({ rows }: { rows: readonly RowImages[] }): ReactNode {
  return (
    <div className="comparison scroller" role="group" aria-label="Rows" tabIndex={0}>
      <table className="table">
        <thead>
          <tr>
            <th scope="col">Column</th>
            <th scope="col">Before</th>
            <th scope="col">Written</th>
            <th scope="col">Current</th>
          </tr>
        </thead>
        {rows.map((row, index) => (
          <Row key={index} images={row} />
        ))}
      </table>
    </div>
  );
}

function Row({ images: { key, before, written, current } }: { images: RowImages }): ReactNode {
  const columns = Object.keys({ ...before, ...written, ...current });
  // Formatted as JSON, so that NULL, "null" and "" are distinguishable.
  const formatValue = (image: JsonObject | null | undefined, column: string): string | undefined =>
    image && Object.hasOwn(image, column) ? stringifyJson(image[column]) : undefined;
  const renderCell = (image: JsonObject | null | undefined, column: string): ReactNode =>
    formatValue(image, column) ?? <span className="muted">{image === null ? 'no row' : 'not read'}</span>;
  return (
    <tbody>
      <tr>
        <th scope="rowgroup" colSpan={4}>
          Row{' '}
          {Object.keys(key ?? {})
            .map((column) => `${column} = ${formatValue(key, column)}`)
            .join(', ')}
        </th>
      </tr>
      {columns.map((column) => (
        <tr key={column}>
          <th scope="row">{column}</th>
          <td>{renderCell(before, column)}</td>
          <td>{renderCell(written, column)}</td>
          <td>
            {current !== undefined && formatValue(current, column) !== formatValue(written, column) ? (
              <mark data-tone="warn" title="Changed since the saga wrote">
                {renderCell(current, column)}
              </mark>
            ) : (
              renderCell(current, column)
            )}
          </td>
        </tr>
      ))}
    </tbody>
  );
}
