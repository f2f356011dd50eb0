import type { UseInfiniteQueryResult } from '@tanstack/react-query';
import { LoaderCircle } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from './button.tsx';
import { ErrorAlert } from './error-alert.tsx';

/** A placeholder for missing data: a spinner, or `error` if loading failed. */
export function Loading({ error }: { error?: Error | null }): ReactNode {
  if (error) return <ErrorAlert error={error} />;
  return (
    <div className="loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

interface LoadedProps<Data> {
  readonly query: { readonly data: Data | undefined; readonly error: Error | null };
  readonly children: (data: Data) => ReactNode;
}

/**
 * Renders `children` with the query's data once it has loaded. If a refetch fails, shows the error above the previous
 * data.
 */
export function Loaded<Data>({ query: { data, error }, children }: LoadedProps<Data>): ReactNode {
  if (data === undefined) return <Loading error={error} />;
  return (
    <>
      <ErrorAlert error={error} />
      {children(data)}
    </>
  );
}

export function LoadMoreButton({ query: pages }: { query: UseInfiniteQueryResult }): ReactNode {
  if (!pages.hasNextPage) return undefined;
  return (
    <div className="card-foot">
      <Button isBusy={pages.isFetchingNextPage} onClick={() => void pages.fetchNextPage()}>
        Show more
      </Button>
    </div>
  );
}
