import { type ReactNode, useState } from 'react';
import { formatDuration } from '#client/formatting';
import { VirtualList } from '../ui/virtual-list.tsx';
import type { Tone } from '../ui/notice.tsx';
import './waterfall.css';

interface Bar {
  readonly startMs: number;
  readonly durationMs: number;
  readonly tone: Tone;
}

export interface WaterfallRow {
  readonly id: string;
  readonly label: ReactNode;
  readonly bars: readonly Bar[];
}

interface WaterfallProps {
  readonly label: string;
  readonly rows: readonly WaterfallRow[];
  readonly isSelected?: (row: WaterfallRow) => boolean;
  readonly onSelect?: (row: WaterfallRow) => void;
}

const AXIS_TICKS = [0, 0.25, 0.5, 0.75];

export function Waterfall({ label, rows, isSelected, onSelect }: WaterfallProps): ReactNode {
  const totalMs = rows.reduce((maxMs, { bars }) => Math.max(maxMs, getEndMs(bars)), 1);
  const [clickedId, setClickedId] = useState<string>();
  // A step and its compensation are selected together. Scroll to the clicked row, so that it stays in view.
  const selectedRows = isSelected ? rows.filter(isSelected) : [];
  const scrollIndex = rows.indexOf(selectedRows.find(({ id }) => id === clickedId) ?? selectedRows[0]!);
  const toPercentage = (ms: number): string => `${(100 * ms) / totalMs}%`;
  const renderRow = (row: WaterfallRow): ReactNode => {
    const { bars } = row;
    const content = (
      <>
        <span className="waterfall-label">{row.label}</span>
        <span className="waterfall-track">
          {bars.map(({ startMs, durationMs, tone }, index) => (
            <span
              key={index}
              data-tone={tone}
              title={`${formatDuration(durationMs)}, from ${formatDuration(startMs)}`}
              style={{ left: `min(${toPercentage(startMs)}, 100% - 4px)`, width: toPercentage(durationMs) }}
            />
          ))}
        </span>
        <span className="waterfall-duration">{bars[0] && formatDuration(getEndMs(bars) - bars[0].startMs)}</span>
      </>
    );
    if (!onSelect) return <div className="waterfall-row">{content}</div>;
    return (
      <button
        type="button"
        className="waterfall-row"
        aria-current={isSelected?.(row)}
        onClick={() => {
          setClickedId(row.id);
          onSelect(row);
        }}
      >
        {content}
      </button>
    );
  };
  return (
    <div className="waterfall">
      <div className="waterfall-row waterfall-axis" aria-hidden>
        <span />
        <span>
          {AXIS_TICKS.map((tick) => (
            <span key={tick}>{formatDuration(tick * totalMs)}</span>
          ))}
        </span>
        <span className="waterfall-duration">{formatDuration(totalMs)}</span>
      </div>
      <VirtualList label={label} rows={rows} rowHeight={32} renderRow={renderRow} scrollIndex={scrollIndex} />
    </div>
  );
}

function getEndMs(bars: readonly Bar[]): number {
  const lastBar = bars.at(-1);
  return lastBar ? lastBar.startMs + lastBar.durationMs : 0;
}
