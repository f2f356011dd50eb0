import { useMutation, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import type { BulkOperation } from '#client';
import { formatCount, formatCountWithNoun } from '#client/formatting';
import { buildUrl, Link } from '../shell/router.ts';
import { api, getTeamParameter, refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { BULK_ACTION_TEXTS } from './texts.ts';

const POLL_INTERVAL_MS = 500;
const MAX_VISIBLE_FAILURES = 20;
let setVisibleId: ((id: string) => void) | undefined;

export function showBulkProgress(id: string): void {
  setVisibleId?.(id);
}

/** Belongs to the shell, because an operation can remove the list from which it was started. */
export function BulkProgress(): ReactNode {
  const [id, setId] = useState<string>();
  useEffect(() => {
    setVisibleId = setId;
  }, []);
  const closeDialog = (): void => {
    setId(undefined);
    void refreshQueries();
  };
  return id && <ProgressDialog id={id} onClose={closeDialog} />;
}

function ProgressDialog({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const operation = useQuery({
    queryKey: ['bulk operation', id],
    queryFn: () => api.getBulkOperation(id),
    refetchInterval: ({ state }) => !state.data?.endedAt && POLL_INTERVAL_MS,
  });
  const stop = useMutation({ mutationFn: () => api.stopBulkOperation(id) });
  return (
    <Dialog title="Bulk operation" onClose={onClose}>
      <div className="stack padded">
        <Loaded query={operation}>{(loadedOperation) => <Progress operation={loadedOperation} />}</Loaded>
        {stop.error && <Notice tone="warn">{stop.error.message}</Notice>}
      </div>
      <div className="card-foot">
        {operation.data?.status === 'running' && (
          <Button kind="danger" isBusy={stop.isPending || stop.isSuccess} onClick={() => stop.mutate()}>
            Stop
          </Button>
        )}
        <Button onClick={onClose}>{operation.data?.endedAt ? 'Done' : 'Continue in the background'}</Button>
      </div>
    </Dialog>
  );
}

function Progress({ operation }: { operation: BulkOperation }): ReactNode {
  const { action, matchedCount, succeededCount, failedCount, failures } = operation;
  const { verb, noun } = BULK_ACTION_TEXTS[action];
  const failedText = failedCount > 0 ? `, and failed for ${formatCount(failedCount)}` : '';
  return (
    <>
      <progress aria-label="Progress" max={matchedCount || 1} value={matchedCount ? succeededCount + failedCount : 1} />
      <p role="status">
        “{verb}” was applied to {formatCount(succeededCount)} of {formatCountWithNoun(matchedCount, noun)}
        {failedText}.{operation.status === 'stopped' && ' The operation was stopped.'}
      </p>
      {failures.slice(0, MAX_VISIBLE_FAILURES).map(({ sagaId, team, stepId, message }) => (
        <Notice key={`${team}/${stepId}/${sagaId}`} tone="warn">
          {/* Without `team`, the saga is deleted, and a link could open another team's saga with the same id. */}
          {team === undefined ? (
            sagaId
          ) : (
            <Link to={buildUrl('sagas', sagaId, { step: stepId, team: getTeamParameter(team) })}>{sagaId}</Link>
          )}
          : {message}
        </Notice>
      ))}
    </>
  );
}
