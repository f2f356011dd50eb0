import type { ReactNode } from 'react';
import type { Trigger } from '#client';
import { Field, getFormText } from '../ui/fields.tsx';

export function TriggerInputs({ trigger }: { trigger?: Trigger }): ReactNode {
  return (
    <>
      <div className="columns fields">
        <Field label="Trigger source" help="A source of type Queue, or none.">
          <input name="triggerSource" defaultValue={trigger?.dataSource} />
        </Field>
        <Field label="Trigger queue" help="Each message starts a saga, with its body as the parameters.">
          <input name="triggerQueue" defaultValue={trigger?.queue} />
        </Field>
      </div>
      <Field label="Triggered saga’s id" help="An expression over the parameters, or none to use the message’s id.">
        <input name="triggerSagaId" className="mono" defaultValue={trigger && formatTriggerId(trigger)} />
      </Field>
    </>
  );
}

/** Returns the trigger that `TriggerInputs` holds, if any. The server reports a missing source or queue. */
export function getFormTrigger(form: FormData, editedTrigger?: Trigger): Trigger | undefined {
  const [dataSource = '', queue = '', text] = ['triggerSource', 'triggerQueue', 'triggerSagaId'].map((name) =>
    getFormText(form, name),
  );
  if (!dataSource && !queue) return undefined;
  // The path of a `$from` is not always a valid expression, so an unchanged value keeps its form.
  const sagaId = editedTrigger && text === formatTriggerId(editedTrigger) ? editedTrigger.sagaId : text;
  return { dataSource, queue, sagaId, paused: editedTrigger?.paused };
}

/** Returns the text of the expression, the `$cel` or the `$from` in `sagaId`. */
export function formatTriggerId({ sagaId }: Trigger): string | undefined {
  return (sagaId && typeof sagaId === 'object' ? Object.values(sagaId)[0] : sagaId) as string | undefined;
}
