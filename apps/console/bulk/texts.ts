import type { NewBulkOperation } from '#client';

export type BulkAction = NewBulkOperation['action'];

export const BULK_ACTION_TEXTS: Record<BulkAction, { verb: string; noun: string; effect: string }> = {
  cancel: {
    verb: 'Cancel',
    noun: 'unfinished saga',
    effect: 'No further step starts, and all applied steps are undone.',
  },
  rerun: { verb: 'Rerun', noun: 'compensated saga', effect: 'Each starts again as a new saga, with the same request.' },
  retry: { verb: 'Retry', noun: 'gap', effect: 'Each failed operation is tried again. Fix the cause first.' },
  accept: { verb: 'Accept', noun: 'gap', effect: 'The data stays as it is, and each saga continues.' },
};
