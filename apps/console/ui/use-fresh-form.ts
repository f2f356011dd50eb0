import { useState } from 'react';

/**
 * Returns whether to show a form that is requested. It opens only once `query` has been fetched again, because it keeps
 * its initial values, and saving stale ones would revert a change.
 */
export function useFreshForm(isRequested: boolean, query: { readonly isFetching: boolean }): boolean {
  const [wasOpen, setOpen] = useState(false);
  const isOpen = isRequested && (wasOpen || !query.isFetching);
  if (isOpen !== wasOpen) setOpen(isOpen);
  return isOpen;
}
