import { navigate, usePathname, useSearch as useQueryString } from 'wouter/use-browser-location';

// The hooks of wouter's main entry apply `decodeURI`, so a name or a query that contains "%" would be decoded twice.
// Those of `use-browser-location` return the URL unchanged.
export { Link } from 'wouter';
export { navigate, usePathname };

type SearchParams = Record<string, string | undefined>;

export function useSearchParams(): SearchParams {
  return Object.fromEntries(new URLSearchParams(useQueryString()));
}

/**
 * Merges `changes` into the URL's query string. Replaces the history entry, so Back leaves the page instead of undoing
 * each change.
 */
export function updateSearchParams(changes: SearchParams): void {
  const search = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  navigate(location.pathname + formatQueryString(search), { replace: true });
}

/** Builds the URL of a section, or of the item `name` in it. `name` may contain any character. */
export function buildUrl(section: string, name?: string, search: SearchParams = {}): string {
  return `/${section}${name === undefined ? '' : `/${encodeURIComponent(name)}`}${formatQueryString(search)}`;
}

function formatQueryString(search: SearchParams): string {
  const entries = Object.entries(search).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return entries.length === 0 ? '' : `?${new URLSearchParams(entries).toString()}`;
}
