import { Check, Table2 } from 'lucide-react';
import type { ReactNode } from 'react';
import type { PlannedSource, SourceSummary, Span } from '#client';
import { formatDuration, formatCountWithNoun } from '#client/formatting';
import { Code } from '../code/code.tsx';
import { Waterfall } from '../graph/waterfall.tsx';
import { formatLabel } from '../ui/format.ts';
import { Badge } from '../ui/notice.tsx';
import './query.css';

const TONE_BY_SPAN_NAME = { plan: 'plain', fetch: 'busy', execute: 'good' } as const;

export function SpanWaterfall({ spans }: { spans: readonly Span[] }): ReactNode {
  const rows = spans.map(({ name, tableName, ...timings }, index) => ({
    id: `${index}`,
    label: (
      <span className="truncate">
        {formatLabel(name)} <strong>{tableName}</strong>
      </span>
    ),
    bars: [{ ...timings, tone: TONE_BY_SPAN_NAME[name] }],
  }));
  return <Waterfall label="Waterfall" rows={rows} />;
}

/** Shows the request for each source, and which operations are pushed down to it. */
export function FetchList({ fetches }: { fetches: readonly (PlannedSource | SourceSummary)[] }): ReactNode {
  return fetches.map((fetch, index) => {
    const { tableName, dataSourceName, joinedTables, pushedPredicates, pushedKeys, executedSql } = fetch;
    const pushdownKinds = Object.entries({
      Filter: fetch.predicatePushdown,
      Columns: fetch.projectionPushdown,
      Paging: fetch.pagingPushdown,
      Keys: pushedKeys.length > 0,
      Join: joinedTables.length > 0,
      Aggregate: fetch.aggregatePushdown,
    }).filter(([, isPushed]) => isPushed);
    return (
      <div key={index} className="stack padded fetch">
        <div className="row">
          <Table2 className="muted" />
          <strong>{[tableName, ...joinedTables].join(', ')}</strong>
          <span className="muted">
            from {dataSourceName}
            {'rowsFetched' in fetch &&
              ` · ${fetch.rowsFetched === null ? 'cut off' : formatCountWithNoun(fetch.rowsFetched, 'row')} · ${formatDuration(fetch.durationMs)}`}
          </span>
          <span className="row align-end">
            <span className="label">{pushdownKinds.length > 0 ? 'Pushed down' : 'Nothing is pushed down'}</span>
            {pushdownKinds.map(([name]) => (
              <Badge key={name} tone="good">
                <Check />
                {name}
              </Badge>
            ))}
          </span>
        </div>
        {[...pushedPredicates, ...pushedKeys].map((text) => (
          <code key={text} className="truncate muted">
            {text}
          </code>
        ))}
        {executedSql ? (
          <Code label={`Statement for ${tableName}`} text={executedSql} language="sql" />
        ) : (
          <p className="muted">No request was sent: there were no keys to look up.</p>
        )}
      </div>
    );
  });
}
