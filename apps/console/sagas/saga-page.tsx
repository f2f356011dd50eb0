import { useQuery } from '@tanstack/react-query';
import { Fragment, type ReactNode, useMemo } from 'react';
import { isSettled, type SagaEvent, type SagaResult, type SubmittedSaga } from '#client';
import { formatDuration, formatCountWithNoun, formatLabels, formatWaitingFor } from '#client/formatting';
import { JsonCode } from '../code/code.tsx';
import { GapCard } from '../gaps/gap-card.tsx';
import { Link, updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { getPageTeam, getSagaApi } from '../shell/session.ts';
import { CopyButton } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { formatInstant } from '../ui/format.ts';
import { Loading } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { StatusBadge } from '../ui/status.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { History } from './history.tsx';
import { SagaActions } from './saga-actions.tsx';
import { SagaGraph } from './saga-graph.tsx';
import { StepPanel } from './step-panel.tsx';
import { pickDefaultStep, buildStepViews } from './steps.ts';
import { Timeline } from './timeline.tsx';
import './saga.css';

const PARENT_LINK = { label: 'Sagas', to: '/sagas' };
const MAX_VISIBLE_GAPS = 3;

interface SagaSnapshot {
  readonly saga: SagaResult;
  readonly events: SagaEvent[];
}

export default function SagaPage({ name: sagaId }: { name: string }): ReactNode {
  const submission = useQuery({
    queryKey: ['submission', sagaId, getPageTeam()],
    queryFn: () => getSagaApi().sagaSubmission(sagaId),
    staleTime: 'static',
  });
  const snapshot = useQuery({
    queryKey: ['saga', sagaId, getPageTeam()],
    async queryFn(): Promise<SagaSnapshot> {
      const [saga, events] = await Promise.all([getSagaApi().getSaga(sagaId), getSagaApi().sagaHistory(sagaId)]);
      return { saga, events };
    },
    refetchInterval: ({ state }) => state.data && computePollIntervalMs(state.data),
  });
  if (!submission.data || !snapshot.data) {
    return (
      <Page title={sagaId} parent={PARENT_LINK}>
        <Loading error={submission.error ?? snapshot.error} />
      </Page>
    );
  }
  return <SagaDetails {...snapshot.data} submission={submission.data} error={snapshot.error} />;
}

/** Returns the delay until the next poll, or false to stop. A large or idle saga is polled less often. */
function computePollIntervalMs({ saga, events }: SagaSnapshot): number | false {
  // The history is a separate request, which may have been served just before the saga became inactive.
  const isHistoryComplete = events.some(({ type }) => type === `saga_${saga.status}`);
  if (isSettled(saga.status) && isHistoryComplete) return saga.gaps.some(({ accepted }) => !accepted) && 5000;
  const idleMs = Date.parse(saga.createdAt) + saga.durationMs - Date.parse(events.at(-1)!.at);
  return Math.min(3000, 300 + saga.steps.length + Math.max(0, idleMs) / 20);
}

function SagaDetails({
  saga,
  events,
  submission,
  error,
}: SagaSnapshot & { submission: SubmittedSaga; error: Error | null }): ReactNode {
  const { sagaId, name, status, errorMessage, definition, version, startAt, labels, rerunOf, rerunAs } = saga;
  const views = useMemo(() => buildStepViews(saga, submission), [saga, submission]);
  const { step = '' } = useSearchParams();
  const selectedStep = views.get(step) ?? pickDefaultStep([...views.values()])!;
  const selectStep = (id: string): void => updateSearchParams({ step: id });
  const openGaps = saga.gaps.filter(({ actions }) => actions.length > 0);
  const visibleGaps = openGaps.filter((gap, index) => index < MAX_VISIBLE_GAPS || gap === selectedStep.gap);
  return (
    <Page
      title={sagaId}
      parent={PARENT_LINK}
      badge={
        <>
          <CopyButton label="Copy the id" text={sagaId} />
          <span role="status">
            <StatusBadge status={status} />
          </span>
        </>
      }
      description={
        <p>
          {name && (
            <>
              <Link to={buildUrl('sagas', undefined, { name })}>{name}</Link> ·{' '}
            </>
          )}
          {definition !== undefined && (
            <>
              <Link to={buildUrl('definitions', definition, { version: `${version}` })}>version {version}</Link> ·{' '}
            </>
          )}
          {formatCountWithNoun(views.size, 'step')} · {formatDuration(saga.durationMs)} ·{' '}
          {formatInstant(saga.createdAt)}
          {startAt && ` · set to start at ${startAt}`}
          {rerunOf && (
            <>
              {' '}
              · rerun of <Link to={buildUrl('sagas', rerunOf, { team: getPageTeam() })}>{rerunOf}</Link>
            </>
          )}
          {rerunAs && (
            <>
              {' '}
              · rerun as <Link to={buildUrl('sagas', rerunAs, { team: getPageTeam() })}>{rerunAs}</Link>
            </>
          )}
          {formatLabels(labels).map((label) => (
            <Fragment key={label}>
              {' · '}
              <Link to={buildUrl('sagas', undefined, { label })}>{label}</Link>
            </Fragment>
          ))}
        </p>
      }
      actions={<SagaActions saga={saga} views={[...views.values()]} submission={submission} />}
    >
      <ErrorAlert error={error} />
      {saga.waitingFor && <Notice tone="warn">It is waiting for {formatWaitingFor(saga.waitingFor)}.</Notice>}
      {errorMessage && <Notice tone="bad">{errorMessage}</Notice>}
      {visibleGaps.map((gap) => (
        <GapCard key={gap.stepId} gap={{ ...gap, sagaId, team: getPageTeam() ?? '' }} />
      ))}
      {visibleGaps.length < openGaps.length && (
        <Notice tone="warn">
          It has {formatCountWithNoun(openGaps.length, 'open gap')} in all. Select a step to see its gap, or repair them
          together under Gaps.
        </Notice>
      )}
      <div className="saga">
        <div className="stack">
          <Card>
            <SagaGraph views={views} selected={selectedStep.id} onSelect={selectStep} />
          </Card>
          <Tabs
            label="Execution"
            tabs={[
              {
                id: 'timeline',
                label: 'Timeline',
                content: <Timeline saga={saga} events={events} selected={selectedStep.id} onSelect={selectStep} />,
              },
              { id: 'history', label: 'History', content: <History events={events} /> },
              ...(saga.output === undefined ? [] : [buildJsonTab('output', 'Output', saga.output)]),
              buildJsonTab('request', 'Request', submission.request),
            ]}
          />
        </div>
        <StepPanel key={selectedStep.id} sagaId={sagaId} step={selectedStep} onSelect={selectStep} />
      </div>
    </Page>
  );
}

function buildJsonTab(id: string, label: string, value: unknown): { id: string; label: string; content: ReactNode } {
  const content = (
    <div className="padded">
      <JsonCode label={label} value={value} />
    </div>
  );
  return { id, label, content };
}
