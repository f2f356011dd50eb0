import { keepPreviousData, useInfiniteQuery, type UseInfiniteQueryResult } from '@tanstack/react-query';
import { useEffect, useState } from 'react';

const DEBOUNCE_MS = 300;
const LIST_POLL_INTERVAL_MS = 3000;

/** Returns `value` once it has been unchanged for `DEBOUNCE_MS`. */
export function useDebounced<Value>(value: Value): Value {
  const [debouncedValue, setDebouncedValue] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedValue(value), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return debouncedValue;
}

/**
 * Text state that is saved in sessionStorage under `name`, so that it survives navigation. `override` replaces the
 * saved text.
 */
export function useDraft(name: string, override?: string, fallback = ''): [string, (text: string) => void] {
  const [text, setText] = useState(() => override ?? sessionStorage.getItem(name) ?? fallback);
  useEffect(() => writeDraft(name, text), [name, text]);
  return [text, setText];
}

export function writeDraft(name: string, text: string): void {
  try {
    sessionStorage.setItem(name, text);
  } catch {
    // The text exceeds the storage quota. Remove the older draft, so that it is not restored instead.
    sessionStorage.removeItem(name);
  }
}

/** Fetches a cursor-paged list, and polls it for changes. */
export function usePagedList<Page extends { nextCursor: string | null }, Row>(
  queryKey: unknown[],
  fetchPage: (cursor?: string) => Promise<Page>,
  getRows: (page: Page) => Row[],
): UseInfiniteQueryResult<Row[]> {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => fetchPage(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ nextCursor }) => nextCursor ?? undefined,
    select: ({ pages }) => pages.flatMap(getRows),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => LIST_POLL_INTERVAL_MS * (state.data?.pages.length ?? 1),
  });
}
