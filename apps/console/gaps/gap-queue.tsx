import { SearchX, ShieldCheck } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import type { OpenGap } from '#client';
import { formatCount } from '#client/formatting';
import { BulkActions } from '../bulk/bulk-actions.tsx';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { api, getTeamParameter } from '../shell/session.ts';
import { Checkbox, Select } from '../ui/fields.tsx';
import { formatLabel } from '../ui/format.ts';
import { usePagedList } from '../ui/hooks.ts';
import { Loaded, LoadMoreButton } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { GapCard, GapReasonBadge } from './gap-card.tsx';
import { RepairButtons } from './repairs.tsx';

type GapReason = OpenGap['reason'];

const getGapKey = ({ sagaId, stepId, team }: OpenGap): string => `${team}/${stepId}/${sagaId}`;

const GAP_REASONS = Object.keys({
  conflict: true,
  compensation_failed: true,
  outcome_unknown: true,
  no_compensation: true,
  not_restored: true,
  step_failed: true,
  blocked: true,
} satisfies Record<GapReason, true>) as GapReason[];

export default function GapQueue(): ReactNode {
  const search = useSearchParams();
  const reason = GAP_REASONS.find((candidate) => candidate === search.reason);
  const pages = usePagedList(
    ['gaps', reason],
    (cursor) => api.listGaps({ reason, cursor }),
    (page) => page.gaps,
  );
  const reasonFilter = (
    <Select
      label="Reason"
      value={reason ?? ''}
      onChange={(value) => updateSearchParams({ reason: value, gap: undefined })}
      options={[['', 'Any reason'], ...GAP_REASONS.map((option): [string, string] => [option, formatLabel(option)])]}
    />
  );
  return (
    <Page
      title="Gaps"
      description="Steps that were neither undone nor proved harmless. Each waits for your decision."
      actions={reasonFilter}
    >
      <Loaded query={{ data: pages.isPlaceholderData ? undefined : pages.data, error: pages.error }}>
        {(gaps) =>
          gaps.length > 0 || pages.hasNextPage ? (
            <GapList gaps={gaps} reason={reason} loadMoreButton={<LoadMoreButton query={pages} />} />
          ) : (
            <Card>
              <EmptyState icon={ShieldCheck} title={reason ? 'No open gaps with this reason' : 'No open gaps'}>
                {!reason && 'Nothing needs repair.'}
              </EmptyState>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

interface GapListProps {
  readonly gaps: OpenGap[];
  readonly reason?: GapReason;
  readonly loadMoreButton: ReactNode;
}

function GapList({ gaps, reason, loadMoreButton }: GapListProps): ReactNode {
  const repairableGaps = gaps.filter(({ actions }) => actions.length > 0);
  const bulkReason = reason ?? (gaps.every((gap) => gap.reason === gaps[0]!.reason) ? gaps[0]?.reason : undefined);
  const [checkedKeys, setCheckedKeys] = useState<ReadonlySet<string>>(new Set());
  const checkedGaps = repairableGaps.filter((gap) => checkedKeys.has(getGapKey(gap)));
  const defaultGap = repairableGaps[0] ?? gaps[0];
  const { gap: currentKey = defaultGap && getGapKey(defaultGap) } = useSearchParams();
  const currentGap = gaps.find((gap) => getGapKey(gap) === currentKey);
  // The URL stores the current gap, so that no other gap replaces it until the operator selects one.
  useEffect(() => updateSearchParams({ gap: currentKey }), [currentKey]);
  const toggleGap = (gap: OpenGap): void =>
    setCheckedKeys(
      new Set(
        repairableGaps
          .filter((candidate) => checkedKeys.has(getGapKey(candidate)) !== (candidate === gap))
          .map(getGapKey),
      ),
    );

  return (
    <div className="gap-queue">
      <Card>
        <div className="card-head">
          <Checkbox
            checked={checkedGaps.length > 0 && checkedGaps.length === repairableGaps.length}
            onChange={({ target }) => setCheckedKeys(new Set(target.checked ? repairableGaps.map(getGapKey) : []))}
          >
            Select all
          </Checkbox>
        </div>
        {checkedGaps.length === 0 && bulkReason && bulkReason !== 'blocked' && (
          <BulkActions
            actions={(['retry', 'accept'] as const).filter((action) =>
              gaps.some(({ actions }) => actions.includes(action)),
            )}
            buildFilter={() => ({ reason: bulkReason })}
          />
        )}
        {checkedGaps.length > 0 && (
          <div className="card-head bulk" role="group" aria-label="Repair the selected gaps">
            <strong>{formatCount(checkedGaps.length)} selected</strong>
            <RepairButtons gaps={checkedGaps} />
          </div>
        )}
        <ul className="gap-list scroller">
          {gaps.map((gap) => (
            <li key={getGapKey(gap)}>
              <input
                type="checkbox"
                aria-label={`Select ${gap.stepId} of ${gap.sagaId}`}
                disabled={gap.actions.length === 0}
                checked={checkedGaps.includes(gap)}
                onChange={() => toggleGap(gap)}
              />
              <button
                type="button"
                aria-current={gap === currentGap}
                onClick={() => updateSearchParams({ gap: getGapKey(gap) })}
              >
                <strong className="truncate">{gap.stepId}</strong>
                <GapReasonBadge gap={gap} />
                <span className="truncate muted">
                  {gap.sagaId} · {gap.target}
                </span>
              </button>
            </li>
          ))}
        </ul>
        {loadMoreButton}
      </Card>
      {currentGap ? (
        <GapCard
          key={currentKey}
          gap={currentGap}
          sagaLink={
            <Link
              to={buildUrl('sagas', currentGap.sagaId, {
                step: currentGap.stepId,
                team: getTeamParameter(currentGap.team),
              })}
            >
              {currentGap.sagaId}
            </Link>
          }
        />
      ) : (
        <Card>
          <EmptyState icon={SearchX} title="Select a gap">
            {currentKey && 'The selected gap is not in this list. It has been repaired, or is on a later page.'}
          </EmptyState>
        </Card>
      )}
    </div>
  );
}
