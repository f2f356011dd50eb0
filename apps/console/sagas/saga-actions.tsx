import { Ban, CopyPlus, RotateCcw } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Inputs, SagaResult, SubmittedSaga } from '#client';
import { buildUrl, navigate } from '../shell/router.ts';
import { getPageTeam, getSagaApi } from '../shell/session.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { JsonField, getFormJson } from '../ui/json-field.tsx';
import { EraseButton } from './erase-button.tsx';
import { SignalButton } from './signal-button.tsx';
import type { StepView } from './steps.ts';

interface SagaActionsProps {
  readonly saga: SagaResult;
  readonly views: StepView[];
  readonly submission: SubmittedSaga;
}

export function SagaActions({ saga, views, submission }: SagaActionsProps): ReactNode {
  const { sagaId, status, errorMessage } = saga;
  const isPastPivot = views.some(({ requestStep, result }) => requestStep.pivot && result.status === 'succeeded');
  const isCancellable =
    !isPastPivot && (status === 'running' || (status === 'needs_attention' && errorMessage === undefined));
  const rerunSaga = async (form: FormData): Promise<void> => {
    const rerun = await getSagaApi().rerunSaga(sagaId, {
      parameters: getFormJson(form, 'parameters') as Inputs | undefined,
    });
    navigate(buildUrl('sagas', rerun.sagaId, { team: getPageTeam() }));
  };
  return (
    <>
      <SignalButton saga={saga} views={views} output={submission.request.output} />
      {isCancellable && (
        <FormButton
          title="Cancel this saga?"
          submitLabel="Cancel the saga"
          isDestructive
          onSubmit={() => getSagaApi().cancelSaga(sagaId)}
          button={<Button icon={Ban}>Cancel</Button>}
        >
          <p>No further step starts. Running steps finish, and all applied steps are undone.</p>
        </FormButton>
      )}
      {status === 'compensated' && saga.rerunAs === undefined && (
        <FormButton
          title="Rerun this saga?"
          submitLabel="Rerun"
          onSubmit={rerunSaga}
          button={<Button icon={RotateCcw}>Rerun</Button>}
        >
          <p>A new saga starts from the same request, with its stored secrets.</p>
          <JsonField name="parameters" label="Parameters" help="A JSON object of the parameters to change, or none." />
        </FormButton>
      )}
      <EraseButton saga={saga} />
      <LinkButton icon={CopyPlus} to={buildUrl('editor', undefined, { copy: sagaId, team: getPageTeam() })}>
        Copy as new
      </LinkButton>
    </>
  );
}
