import { useVirtualizer } from '@tanstack/react-virtual';
import { type KeyboardEvent, type ReactNode, useEffect, useId, useMemo, useRef, useState } from 'react';
import type { QueryResult } from '#client';
import { formatCount } from '#client/formatting';
import { Code } from '../code/code.tsx';
import { copyText } from '../ui/clipboard.ts';
import { computeColumnFormat, formatFullValue } from './column-format.ts';
import './grid.css';

interface CellPosition {
  readonly row: number;
  readonly column: number;
}

const ROW_HEIGHT = 30;

/** A virtualized grid of a query's rows. The arrow keys move a cursor through its cells. */
export function Grid({
  label,
  result: { columns, rows },
}: {
  label: string;
  result: Pick<QueryResult, 'columns' | 'rows'>;
}): ReactNode {
  const viewportRef = useRef<HTMLDivElement>(null);
  const cursorId = useId();
  const [cursor, setCursor] = useState<CellPosition>();
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => viewportRef.current,
    estimateSize: () => ROW_HEIGHT,
    // The sticky header is one row high.
    scrollMargin: ROW_HEIGHT,
    scrollPaddingStart: ROW_HEIGHT,
    overscan: 12,
  });
  const columnFormats = useMemo(() => columns.map((column) => computeColumnFormat(column, rows)), [columns, rows]);
  const columnTracks = [formatCount(rows.length).length, ...columnFormats.map(({ widthChars }) => widthChars)].map(
    (length) => `calc(${length}ch + 28px)`,
  );
  const virtualRows = virtualizer.getVirtualItems();
  const cursorColumn = cursor && columns[cursor.column]!;
  const cursorText = cursorColumn && formatFullValue(rows[cursor.row]![cursorColumn.name], cursorColumn.type);

  useEffect(() => {
    if (!cursor) return;
    virtualizer.scrollToIndex(cursor.row);
    document.getElementById(cursorId)?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [cursor, cursorId, virtualizer]);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === 'c' && (event.ctrlKey || event.metaKey) && cursor) return void copyText(cursorText!);
    const offset = getCursorOffset(event, Math.floor(viewportRef.current!.clientHeight / ROW_HEIGHT) - 1);
    if (!offset || rows.length === 0) return;
    event.preventDefault();
    const { row, column } = cursor ?? { row: -1, column: 0 };
    setCursor({ row: clampIndex(row + offset.row, rows), column: clampIndex(column + offset.column, columns) });
  };

  return (
    <>
      <div
        ref={viewportRef}
        className="grid scroller"
        role="grid"
        tabIndex={0}
        aria-label={label}
        aria-rowcount={rows.length + 1}
        aria-activedescendant={virtualRows.some(({ index }) => index === cursor?.row) ? cursorId : undefined}
        style={{ ['--tracks' as string]: columnTracks.join(' ') }}
        onKeyDown={onKeyDown}
      >
        <div role="row" className="grid-row grid-head" aria-rowindex={1}>
          <span role="columnheader">#</span>
          {columns.map(({ name, type }, columnIndex) => (
            <span
              key={name}
              role="columnheader"
              className={columnFormats[columnIndex]!.className}
              title={`${name}: ${type}`}
            >
              {name}
            </span>
          ))}
        </div>
        <div
          role="rowgroup"
          style={{ height: rows.length * ROW_HEIGHT, paddingTop: (virtualRows[0]?.index ?? 0) * ROW_HEIGHT }}
        >
          {virtualRows.map(({ index: row }) => (
            <div key={row} role="row" className="grid-row" aria-rowindex={row + 2}>
              <span role="rowheader">{formatCount(row + 1)}</span>
              {columns.map(({ name }, columnIndex) => {
                const value = rows[row]![name];
                const isCursor = cursor?.row === row && cursor.column === columnIndex;
                return (
                  <span
                    key={name}
                    id={isCursor ? cursorId : undefined}
                    role="gridcell"
                    className={columnFormats[columnIndex]!.className}
                    aria-selected={isCursor || undefined}
                    onClick={() => setCursor({ row, column: columnIndex })}
                  >
                    {value === null ? <i className="muted">NULL</i> : columnFormats[columnIndex]!.formatValue(value)}
                  </span>
                );
              })}
            </div>
          ))}
        </div>
      </div>
      {rows.length === 0 && <p className="padded muted">No rows.</p>}
      {cursorText && (
        <div className="padded">
          <Code label="Whole value" text={cursorText} />
        </div>
      )}
    </>
  );
}

function getCursorOffset({ key, ctrlKey, metaKey }: KeyboardEvent, pageRowCount: number): CellPosition | undefined {
  const buildJumpOffset = (distance: number): CellPosition => ({
    row: ctrlKey || metaKey ? distance : 0,
    column: distance,
  });
  return {
    ArrowUp: { row: -1, column: 0 },
    ArrowDown: { row: 1, column: 0 },
    ArrowLeft: { row: 0, column: -1 },
    ArrowRight: { row: 0, column: 1 },
    PageUp: { row: -pageRowCount, column: 0 },
    PageDown: { row: pageRowCount, column: 0 },
    Home: buildJumpOffset(-Infinity),
    End: buildJumpOffset(Infinity),
  }[key];
}

function clampIndex(index: number, items: readonly unknown[]): number {
  return Math.max(0, Math.min(items.length - 1, index));
}
