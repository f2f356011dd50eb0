import { useMutation } from '@tanstack/react-query';
import { Pause, Play } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Source } from '#client';
import { api, refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { Badge } from '../ui/notice.tsx';

export function SourceStateBadges({ source: { isActive, lastError } }: { source: Source }): ReactNode {
  return (
    <>
      {!isActive && <Badge tone="warn">Paused</Badge>} {lastError && <Badge tone="bad">Cannot be opened</Badge>}
    </>
  );
}

/** Returns the button that pauses or resumes `source`, and the error of its last request. */
export function usePauseButton(source: Source | undefined): { button: ReactNode; error: Error | null } {
  const { mutate, isPending, error } = useMutation({
    async mutationFn({ name, isActive }: Source) {
      await api.updateDataSource(name, { isActive: !isActive });
      await refreshQueries();
    },
  });
  const button = source && (
    <Button icon={source.isActive ? Pause : Play} isBusy={isPending} onClick={() => mutate(source)}>
      {source.isActive ? 'Pause' : 'Resume'}
    </Button>
  );
  return { button, error };
}
