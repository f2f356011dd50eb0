import { Undo2 } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import type { SagaEvent, SagaResult } from '#client';
import { type WaterfallRow, Waterfall } from '../graph/waterfall.tsx';
import type { Tone } from '../ui/notice.tsx';
import { StatusIcon, getStatusTone } from '../ui/status.tsx';
import { listAttempts } from './attempts.ts';
import { isUndo, getStepId } from './steps.ts';

interface TimelineProps {
  readonly saga: SagaResult;
  readonly events: readonly SagaEvent[];
  readonly selected: string;
  readonly onSelect: (stepId: string) => void;
}

export function Timeline({ saga, events, selected, onSelect }: TimelineProps): ReactNode {
  const rows = useMemo((): WaterfallRow[] => {
    const attempts = listAttempts(events, saga.durationMs);
    return saga.steps.map(({ id, status }) => ({
      id,
      label: (
        <>
          {isUndo(id) && status === 'succeeded' ? (
            <Undo2 className="toned" data-tone="undo" />
          ) : (
            <StatusIcon status={status} />
          )}
          <span className="truncate">
            {isUndo(id) && <span className="muted">undo </span>}
            {getStepId(id)}
          </span>
          <span className="visually-hidden">{status}</span>
        </>
      ),
      bars: (attempts.get(id) ?? []).map((attempt) => ({ ...attempt, tone: getAttemptTone(id, attempt.outcome) })),
    }));
  }, [saga, events]);
  return (
    <Waterfall
      label="Timeline"
      rows={rows}
      isSelected={({ id }) => getStepId(id) === selected}
      onSelect={({ id }) => onSelect(getStepId(id))}
    />
  );
}

function getAttemptTone(taskId: string, outcome: string): Tone {
  if (outcome === 'retrying' || outcome === 'in_doubt') return 'warn';
  return isUndo(taskId) && (outcome === 'succeeded' || outcome === 'running') ? 'undo' : getStatusTone(outcome);
}
