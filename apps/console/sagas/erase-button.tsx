import { Eraser } from 'lucide-react';
import type { ReactNode } from 'react';
import { isSettled, type SagaResult } from '#client';
import { formatErasure } from '#client/formatting';
import { buildUrl, navigate } from '../shell/router.ts';
import { getSagaApi, hasScope, queryClient } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { showToast } from '../ui/toasts.tsx';

/** Renders nothing unless the saga has finished, has no open gap, and the key may erase it. */
export function EraseButton({ saga: { sagaId, status, gaps } }: { saga: SagaResult }): ReactNode {
  const isErasable = isSettled(status) && status !== 'needs_attention' && gaps.every(({ accepted }) => accepted);
  if (!isErasable || !hasScope('operate')) return null;
  const eraseSaga = async (): Promise<void> => {
    showToast(formatErasure(await getSagaApi().eraseSaga(sagaId)));
    navigate(buildUrl('sagas'));
    queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey.includes(sagaId) });
  };
  return (
    <FormButton
      title="Erase this saga?"
      submitLabel="Erase"
      isDestructive
      onSubmit={eraseSaga}
      button={<Button icon={Eraser}>Erase</Button>}
    >
      <p>
        Its request, outputs, history and receipts are deleted permanently. The rows that it wrote stay, and its id
        stays taken.
      </p>
    </FormButton>
  );
}
