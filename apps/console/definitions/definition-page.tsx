import { useQuery } from '@tanstack/react-query';
import { CalendarClock, Pause, Pencil, Play } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import type { Definition, JsonObject, Step } from '#client';
import { JsonCode, JsonSection } from '../code/code.tsx';
import { Graph } from '../graph/graph.tsx';
import { SagaTable } from '../sagas/saga-table.tsx';
import { startSaga } from '../sagas/start-saga.ts';
import { NODE_SIZE, OperationIcon, StepNode } from '../sagas/step-node.tsx';
import { updateSearchParams, buildUrl, useSearchParams } from '../shell/router.ts';
import { api, mayChange } from '../shell/session.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { DeleteButton } from '../ui/delete-button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Select } from '../ui/fields.tsx';
import { formatInstant } from '../ui/format.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { Card, DescriptionList, Page } from '../ui/page.tsx';
import { getFormParameters, ParameterInputs } from './parameter-inputs.tsx';
import { getParameterSchema, listDependencyIds } from './references.ts';
import { describeSagaSettings } from './saga-settings.ts';
import { formatTriggerId } from './trigger-inputs.tsx';

export default function DefinitionPage({ name }: { name: string }): ReactNode {
  const buildQueryOptions = (version?: number): Parameters<typeof useQuery<Definition>>[0] => ({
    queryKey: ['definition', name, version],
    queryFn: () => api.getDefinition(name, version),
    refetchInterval: 5000,
  });
  const latestVersion = useQuery(buildQueryOptions()).data?.version ?? 0;
  const definition = useQuery(buildQueryOptions(Number(useSearchParams().version) || undefined));
  const { data } = definition;
  const versions = Array.from({ length: latestVersion }, (_, index): [string, string] => [
    `${latestVersion - index}`,
    `Version ${latestVersion - index}`,
  ]);
  return (
    <Page
      title={name}
      parent={{ label: 'Definitions', to: '/definitions' }}
      description={data?.description}
      actions={
        data && (
          <>
            <Select
              label="Version"
              value={`${data.version}`}
              onChange={(version) => updateSearchParams({ version })}
              options={versions}
            />
            {mayChange(data) && (
              <>
                {data.schedule && data.version === latestVersion && (
                  <PauseButton name={name} subject="schedule" isPaused={data.schedule.paused ?? false} />
                )}
                {data.trigger && data.version === latestVersion && (
                  <PauseButton name={name} subject="trigger" isPaused={data.trigger.paused ?? false} />
                )}
                <DeleteButton name={name} redirectTo="/definitions" onDelete={() => api.deleteDefinition(name)}>
                  All its versions, its schedule and its trigger are deleted. Running sagas continue.
                </DeleteButton>
                <LinkButton
                  icon={Pencil}
                  to={buildUrl('editor', undefined, { definition: name, version: `${data.version}` })}
                >
                  Edit
                </LinkButton>
              </>
            )}
            <RunButton definition={data} />
          </>
        )
      }
    >
      <Loaded query={definition}>{(loadedDefinition) => <DefinitionDetails definition={loadedDefinition} />}</Loaded>
    </Page>
  );
}

function DefinitionDetails({ definition }: { definition: Definition }): ReactNode {
  const { name, steps, schedule, trigger, nextRunAt, lastError, createdAt, createdBy, parameterSchema, output } =
    definition;
  const runs = useQuery({
    queryKey: ['runs', name],
    queryFn: () => api.listSagas({ name, limit: 10 }),
    refetchInterval: 5000,
  });
  const seeAllLink = (
    <LinkButton kind="quiet" to={buildUrl('sagas', undefined, { name })}>
      See all
    </LinkButton>
  );
  return (
    <>
      {lastError && <Notice tone="bad">{lastError}</Notice>}
      <Card>
        <div className="padded">
          <DescriptionList
            items={{
              Schedule: schedule ? <code>{schedule.cron}</code> : 'None',
              'Time zone': schedule && (schedule.timeZone ?? 'UTC'),
              'Overlapping runs': schedule && (schedule.overlap === 'skip' ? 'Skipped' : 'Allowed'),
              'Next run': schedule?.paused ? 'Paused' : nextRunAt && formatInstant(nextRunAt),
              Trigger:
                trigger && `The queue ${trigger.queue} of ${trigger.dataSource}${trigger.paused ? ' (paused)' : ''}`,
              'Saga id': trigger?.sagaId && <code>{formatTriggerId(trigger)}</code>,
              ...describeSagaSettings(definition),
              'Owner team': definition.ownerTeam,
              'Team of automatic runs': definition.team,
              Saved: `${formatInstant(createdAt)}, by ${createdBy}`,
            }}
          />
        </div>
      </Card>
      <StepGraph steps={steps} />
      {(parameterSchema !== undefined || output !== undefined) && (
        <Card>
          <div className="stack padded">
            <JsonSection label="Parameter schema" value={parameterSchema} />
            <JsonSection label="Output" value={output} />
          </div>
        </Card>
      )}
      <Card title="Latest sagas of this name" actions={seeAllLink}>
        <Loaded query={runs}>
          {({ sagas }) =>
            sagas.length > 0 ? (
              <SagaTable label="Sagas" sagas={sagas} />
            ) : (
              <p className="padded muted">This definition has not run yet.</p>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}

function StepGraph({ steps }: { steps: Step[] }): ReactNode {
  const [selectedStepId, setSelectedStepId] = useState('');
  const { stepsById, ...topology } = useMemo(
    () => ({
      stepsById: new Map(steps.map((step) => [step.id, step])),
      ids: steps.map(({ id }) => id),
      edges: steps.flatMap((step) => listDependencyIds(step).map((from) => ({ from, to: step.id }))),
    }),
    [steps],
  );
  const renderNode = (id: string): ReactNode => {
    const step = stepsById.get(id)!;
    return (
      <StepNode id={id} step={step} icon={<OperationIcon step={step} />} tone="plain">
        <span className="truncate">{('dataSource' in step && step.dataSource) || step.operation}</span>
      </StepNode>
    );
  };
  const step = stepsById.get(selectedStepId) ?? steps[0]!;
  return (
    <Card title="Steps">
      <Graph
        label="Graph"
        {...topology}
        nodeSize={NODE_SIZE}
        renderNode={renderNode}
        selected={step.id}
        onSelect={setSelectedStepId}
      />
      <div className="padded">
        <JsonCode label="Step" value={step} />
      </div>
    </Card>
  );
}

const PAUSE_EXPLANATIONS = {
  schedule: 'A paused schedule starts no saga, and its missed runs are not made up.',
  trigger: 'A paused trigger starts no saga, and its messages stay in the queue.',
};

function PauseButton({
  name,
  subject,
  isPaused,
}: {
  name: string;
  subject: keyof typeof PAUSE_EXPLANATIONS;
  isPaused: boolean;
}): ReactNode {
  const verb = isPaused ? 'Resume' : 'Pause';
  const togglePause = async (): Promise<void> => {
    await (subject === 'schedule' ? api.setSchedulePaused(name, !isPaused) : api.setTriggerPaused(name, !isPaused));
    updateSearchParams({ version: undefined });
  };
  return (
    <FormButton
      title={`${verb} the ${subject} of ${name}?`}
      submitLabel={verb}
      onSubmit={togglePause}
      button={
        <Button icon={isPaused ? CalendarClock : Pause}>
          {verb} {subject}
        </Button>
      }
    >
      <p>This saves a new version. {PAUSE_EXPLANATIONS[subject]}</p>
    </FormButton>
  );
}

function RunButton({ definition }: { definition: Definition }): ReactNode {
  const { name, version, schedule } = definition;
  const parameterSchema = getParameterSchema(definition);
  const runDefinition = (form: FormData): Promise<void> =>
    startSaga({ definition: name, version, parameters: getFormParameters(form, parameterSchema) });
  return (
    <FormButton
      title={`Run ${name}`}
      submitLabel="Run"
      onSubmit={runDefinition}
      button={
        <Button kind="primary" icon={Play}>
          Run
        </Button>
      }
    >
      <ParameterInputs schema={parameterSchema} initialValues={schedule?.parameters as JsonObject | undefined} />
    </FormButton>
  );
}
