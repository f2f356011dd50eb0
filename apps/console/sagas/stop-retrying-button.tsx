import type { ReactNode } from 'react';
import { hasScope, getSagaApi } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';

export function StopRetryingButton({ sagaId, stepId }: { sagaId: string; stepId: string }): ReactNode {
  if (!hasScope('operate')) return null;
  const stopRetrying = (form: FormData): Promise<unknown> =>
    getSagaApi().request('POST /api/sagas/{sagaId}/gaps/{stepId}', {
      path: [sagaId, stepId],
      body: { action: 'stop_retrying', note: getFormText(form, 'note') },
      headers: { prefer: 'respond-async' },
    });
  return (
    <FormButton
      title={`Stop retrying: ${stepId}`}
      submitLabel="Stop retrying"
      isDestructive
      onSubmit={stopRetrying}
      button={<Button>Stop retrying</Button>}
    >
      <p>The result is the same as if no attempts were left. An undo becomes a gap, which you can retry or accept.</p>
      <Field label="Note" help="The note is stored in the saga’s history, with the name of your key.">
        <input name="note" />
      </Field>
    </FormButton>
  );
}
