import { Send } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { isSettled, type JsonObject, type SagaResult, stringifyJson } from '#client';
import { getFormParameters, ParameterInputs } from '../definitions/parameter-inputs.tsx';
import { inferSignalSchema } from '../definitions/references.ts';
import { getSagaApi } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';
import { showToast } from '../ui/toasts.tsx';
import { getAwaitedSignal } from './operations.ts';
import type { StepView } from './steps.ts';

interface SignalButtonProps {
  readonly saga: SagaResult;
  readonly views: readonly StepView[];
  /** The `output` of the saga's request. */
  readonly output: unknown;
}

export function SignalButton({ saga: { sagaId, status }, views, output }: SignalButtonProps): ReactNode {
  const waitingViews = ['waiting', 'pending']
    .flatMap((stepStatus) => views.filter(({ result }) => result.status === stepStatus))
    .filter(({ requestStep }) => getAwaitedSignal(requestStep) !== undefined);
  if (isSettled(status) || waitingViews.length === 0) return undefined;
  const viewsBySignal = Map.groupBy(waitingViews, ({ requestStep }) => getAwaitedSignal(requestStep)!);
  const getBodySchema = (name: string): JsonObject => {
    const { id, requestStep } = viewsBySignal.get(name)![0]!;
    const siblingSteps = views.filter((view) => getScopeId(view.id) === getScopeId(id)).map((view) => view.requestStep);
    return inferSignalSchema(requestStep.id, [...new Set(siblingSteps)], getScopeId(id) === '' ? output : undefined);
  };
  const sendSignal = async (form: FormData): Promise<void> => {
    const name = getFormText(form, 'signal')!;
    const result = await getSagaApi().signalSaga(sagaId, name, getFormParameters(form, getBodySchema(name)));
    if (result.isSignalIgnored)
      throw new Error(await describeFirstSignal(result, name, viewsBySignal.get(name)![0]!.id));
    showToast(`The signal “${name}” is delivered.`);
  };
  return (
    <FormButton
      title="Send a signal"
      submitLabel="Send"
      onSubmit={sendSignal}
      button={
        <Button kind="primary" icon={Send}>
          Signal
        </Button>
      }
    >
      <SignalFields names={[...viewsBySignal.keys()]} getBodySchema={getBodySchema} />
    </FormButton>
  );
}

function SignalFields({
  names,
  getBodySchema,
}: {
  names: readonly string[];
  getBodySchema: (name: string) => JsonObject;
}): ReactNode {
  const [selectedName, setSelectedName] = useState(names[0]!);
  const schema = getBodySchema(selectedName);
  return (
    <>
      <Field label="Signal" help="Its body becomes the output of the step that waits.">
        <select name="signal" value={selectedName} onChange={({ target }) => setSelectedName(target.value)}>
          {names.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <ParameterInputs
        key={selectedName}
        schema={schema}
        jsonLabel={Object.keys(schema.properties!).length > 0 ? 'Rest of the body' : 'Body'}
      />
    </>
  );
}

/** Returns the id of the subsaga that contains `stepId`, with its slash, or "" for a step of the saga itself. */
function getScopeId(stepId: string): string {
  return stepId.slice(0, stepId.lastIndexOf('/') + 1);
}

async function describeFirstSignal({ sagaId, steps }: SagaResult, name: string, waitStepId: string): Promise<string> {
  const sender = (await getSagaApi().sagaHistory(sagaId)).find(
    ({ type, signal }) => type === 'signal_received' && signal === name,
  )?.by;
  // A step has no output until it has started.
  const body = steps.find(({ id }) => id === waitStepId)?.output?.body;
  const bodyText = body === undefined ? '' : `, with the body ${stringifyJson(body)}`;
  return `The signal “${name}” was already received from “${sender}”${bodyText}. This one was ignored.`;
}
