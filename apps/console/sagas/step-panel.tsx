import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { StepResult } from '#client';
import { formatDuration } from '#client/formatting';
import { JsonSection } from '../code/code.tsx';
import { getPageTeam, getSagaApi } from '../shell/session.ts';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { formatLabel } from '../ui/format.ts';
import { Notice } from '../ui/notice.tsx';
import { RelativeTime, Card, DescriptionList } from '../ui/page.tsx';
import { StatusBadge } from '../ui/status.tsx';
import { summarizeStep } from './operations.ts';
import { listFlowModifiers } from './step-node.tsx';
import { type StepView, describePlannedStep } from './steps.ts';
import { StopRetryingButton } from './stop-retrying-button.tsx';

const MAX_VISIBLE_DEPENDENCIES = 8;

interface StepPanelProps {
  readonly sagaId: string;
  readonly step: StepView;
  readonly onSelect: (id: string) => void;
}

export function StepPanel({ sagaId, step, onSelect }: StepPanelProps): ReactNode {
  const { id, requestStep, planned, result, undo, gap } = step;
  const dependencyIds = step.dependencyIds.filter((dependencyId) => !dependencyId.startsWith(`${id}/`));
  const inputs = useQuery({
    // Keyed by status, because more references become resolvable as the step progresses.
    queryKey: ['input', sagaId, getPageTeam(), id, result.status],
    queryFn: () => getSagaApi().stepInput(sagaId, id),
    placeholderData: keepPreviousData,
  });
  const dependencyLinks = dependencyIds.slice(0, MAX_VISIBLE_DEPENDENCIES).map((dependencyId) => (
    <button key={dependencyId} type="button" className="step-link" onClick={() => onSelect(dependencyId)}>
      {dependencyId}
    </button>
  ));
  const hiddenDependencyCount = dependencyIds.length - dependencyLinks.length;
  return (
    <Card title={`Step ${id}`} actions={<StatusBadge status={result.status} />}>
      <div className="stack padded step-section">
        <DescriptionList
          items={{
            Operation: summarizeStep(requestStep),
            Source: 'dataSource' in requestStep && requestStep.dataSource,
            ...describeAttempts(result),
            ...describePlannedStep(planned),
            Flow: listFlowModifiers(requestStep).join(', '),
            After: dependencyLinks.length > 0 && [
              dependencyLinks,
              hiddenDependencyCount > 0 && `and ${hiddenDependencyCount} more`,
            ],
          }}
        />
        {(result.nextAttemptAt ?? undo?.nextAttemptAt) && gap?.reason !== 'conflict' && (
          <div className="row">
            <StopRetryingButton sagaId={sagaId} stepId={id} />
          </div>
        )}
        <ErrorAlert error={inputs.error} />
        {'value' in requestStep && <JsonSection label="Expression" value={requestStep.value} />}
        <StepInputOutput result={result} input={'value' in requestStep ? undefined : inputs.data?.input} />
        {gap && (
          <Notice tone="warn">
            <strong>{formatLabel(gap.reason)}.</strong> {gap.message}
            {gap.accepted && (
              <p>
                Accepted by {gap.accepted.by}
                {gap.accepted.note ? `: ${gap.accepted.note}` : '.'}
              </p>
            )}
          </Notice>
        )}
      </div>
      {undo && (
        <div className="stack padded step-section">
          <div className="row">
            <h3>Compensation</h3>
            <span className="align-end">
              <StatusBadge status={undo.status} />
            </span>
          </div>
          <DescriptionList items={describeAttempts(undo)} />
          <StepInputOutput result={undo} input={inputs.data?.compensationInput} />
        </div>
      )}
    </Card>
  );
}

function describeAttempts({ attempts, durationMs, nextAttemptAt }: StepResult): Record<string, ReactNode> {
  if (attempts === 0) return {};
  return {
    Attempts: attempts,
    Duration: formatDuration(durationMs),
    'Next attempt': nextAttemptAt && <RelativeTime timestamp={nextAttemptAt} />,
  };
}

function StepInputOutput({
  result: { errorMessage, output },
  input,
}: {
  result: StepResult;
  input?: object;
}): ReactNode {
  return (
    <>
      {errorMessage && <Notice tone="bad">{errorMessage}</Notice>}
      <JsonSection label="Input" value={input} />
      <JsonSection label="Output" value={output} />
    </>
  );
}
