import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { BulkFilter } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormDialog } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { showBulkProgress } from './bulk-progress.tsx';
import { BULK_ACTION_TEXTS, type BulkAction } from './texts.ts';

interface BulkRequest {
  readonly action: BulkAction;
  readonly filter: BulkFilter;
}

interface BulkActionsProps {
  readonly actions: readonly BulkAction[];
  readonly buildFilter: () => BulkFilter;
}

/** Renders a button for each of `actions`, which applies it to every match of the filter, whether or not it is shown. */
export function BulkActions({ actions, buildFilter }: BulkActionsProps): ReactNode {
  const [request, setRequest] = useState<BulkRequest>();
  const openDialog = (action: BulkAction): void => setRequest({ action, filter: buildFilter() });
  return (
    <div className="card-head" role="group" aria-label="All that match">
      <span className="muted">All that match</span>
      <span className="row align-end">
        {actions.map((action) => (
          <Button key={action} onClick={() => openDialog(action)}>
            {BULK_ACTION_TEXTS[action].verb} all
          </Button>
        ))}
      </span>
      {request && <BulkDialog request={request} onClose={() => setRequest(undefined)} />}
    </div>
  );
}

function BulkDialog({ request, onClose }: { request: BulkRequest; onClose: () => void }): ReactNode {
  const { verb, noun, effect } = BULK_ACTION_TEXTS[request.action];
  const dryRun = useQuery({
    queryKey: ['bulk dry run', request],
    queryFn: ({ signal }) => api.createBulkOperation({ ...request, dryRun: true }, { signal }),
    staleTime: 'static',
    gcTime: 0,
  });
  const createOperation = async (form: FormData): Promise<void> => {
    const { id } = await api.createBulkOperation({ ...request, note: getFormText(form, 'note') });
    showBulkProgress(id!);
  };
  return (
    <FormDialog
      title={`${verb} all that match?`}
      submitLabel={`${verb} all`}
      isDestructive
      onSubmit={createOperation}
      onClose={onClose}
    >
      <Loaded query={dryRun}>
        {({ matchedCount }) => (
          <p>
            <strong>This applies to {formatCountWithNoun(matchedCount, noun)}.</strong> {effect}
          </p>
        )}
      </Loaded>
      <Field label="Note" help="The note is stored with the name of your key.">
        <input name="note" />
      </Field>
    </FormDialog>
  );
}
