import type { ReactNode } from 'react';
import type { JsonObject, OpenGap } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { JsonSection } from '../code/code.tsx';
import { describeGapAction } from '../sagas/operations.ts';
import { hasScope } from '../shell/session.ts';
import { formatLabel } from '../ui/format.ts';
import { Badge } from '../ui/notice.tsx';
import { Card, DescriptionList } from '../ui/page.tsx';
import { RepairButtons } from './repairs.tsx';
import { type RowImages, RowComparison } from './row-comparison.tsx';
import './gaps.css';

interface GapDetails {
  readonly dataSource?: string;
  readonly table?: string;
  readonly lastError?: string;
  readonly idempotencyKey?: string;
  readonly rowCount?: number;
  readonly rows?: RowImages[];
  /** The rows that cascades and triggers changed in other tables. */
  readonly otherTables?: { readonly table: string; readonly rows: RowImages[] }[];
}

export function GapReasonBadge({ gap: { reason } }: { gap: OpenGap }): ReactNode {
  return <Badge tone={reason === 'blocked' ? 'plain' : 'warn'}>{formatLabel(reason)}</Badge>;
}

export function GapCard({ gap, sagaLink }: { gap: OpenGap; sagaLink?: ReactNode }): ReactNode {
  const { stepId, message, actions } = gap;
  const {
    dataSource,
    table,
    otherTables = [],
    lastError,
    idempotencyKey,
    rowCount = 0,
    rows = [],
    ...rest
  } = gap.details as GapDetails & JsonObject;
  return (
    <Card title={`Gap at ${stepId}`} actions={<GapReasonBadge gap={gap} />}>
      <div className="stack padded gap">
        <p>{message}</p>
        <DescriptionList
          items={{
            Saga: sagaLink,
            Operation: describeGapAction(gap),
            Source: dataSource,
            Table: table,
            'Idempotency key': idempotencyKey && <code>{idempotencyKey}</code>,
            'Last error': lastError && !message.includes(lastError) && lastError,
            Shown: rowCount > rows.length && `${rows.length} of ${formatCountWithNoun(rowCount, 'row')}`,
          }}
        />
        {rows.length > 0 && <RowComparison rows={rows} />}
        {otherTables.map((other) => (
          <div key={other.table} className="stack tight">
            <div className="label">{other.table}</div>
            {other.rows.length > 0 && <RowComparison rows={other.rows} />}
          </div>
        ))}
        {Object.keys(rest).length > 0 && (
          <div className="columns">
            {Object.entries(rest).map(([name, value]) => (
              <JsonSection key={name} label={formatLabel(name)} value={value} />
            ))}
          </div>
        )}
      </div>
      {actions.length > 0 && (
        <div className="card-foot">
          {hasScope('operate') ? (
            <RepairButtons gaps={[gap]} />
          ) : (
            <span className="muted">A key with the scope “operate” can repair this gap.</span>
          )}
        </div>
      )}
    </Card>
  );
}
