import { useVirtualizer } from '@tanstack/react-virtual';
import { type ReactNode, useEffect, useRef } from 'react';

interface VirtualListProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  /** The height of a row in pixels, or an estimate if heights vary. */
  readonly rowHeight: number;
  readonly renderRow: (row: Row) => ReactNode;
  /** The index of a row to scroll into view. */
  readonly scrollIndex?: number;
}

const MAX_HEIGHT_PX = 480;

/** A list that renders only the visible rows. */
export function VirtualList<Row>({
  label,
  rows,
  rowHeight,
  renderRow,
  scrollIndex = -1,
}: VirtualListProps<Row>): ReactNode {
  const viewportRef = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => viewportRef.current,
    estimateSize: () => rowHeight,
    overscan: 10,
  });
  useEffect(() => {
    if (scrollIndex >= 0) virtualizer.scrollToIndex(scrollIndex);
  }, [virtualizer, scrollIndex]);
  return (
    <div
      ref={viewportRef}
      className="scroller"
      style={{ maxHeight: MAX_HEIGHT_PX }}
      role="group"
      aria-label={label}
      tabIndex={0}
    >
      <ol style={{ position: 'relative', height: virtualizer.getTotalSize() }}>
        {virtualizer.getVirtualItems().map(({ index, start }) => (
          <li
            key={index}
            ref={virtualizer.measureElement}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={rows.length}
            style={{ position: 'absolute', top: start, width: '100%' }}
          >
            {renderRow(rows[index]!)}
          </li>
        ))}
      </ol>
    </div>
  );
}
