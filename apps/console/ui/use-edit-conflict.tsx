import { type ReactNode, useState } from 'react';
import type { UpdateOptions } from '#client';
import { Differences } from '../code/differences.tsx';
import { hasErrorCode } from './errors.ts';

type Resource = { readonly etag: string };

/** The resource that a form edits. */
export interface EditedResource {
  /** The version that the form's fields show. */
  readonly original: Resource;
  /** Resolves to undefined if the resource has been deleted. */
  readonly loadLatest: () => Promise<Resource | undefined>;
}

interface EditConflict {
  /** Calls `save` with the `etag` of the last version that the user has seen. */
  readonly saveIfCurrent: (save: (options: UpdateOptions) => Promise<unknown>) => Promise<void>;
  /** What others have changed since `original`. Undefined until a save is rejected for that reason. */
  readonly differences?: ReactNode;
}

/** Stops a form from overwriting changes to `resource` that the user has not seen. */
export function useEditConflict(resource: EditedResource | undefined): EditConflict {
  const [latest, setLatest] = useState<Resource>();
  return {
    async saveIfCurrent(save) {
      try {
        await save({ ifMatch: (latest ?? resource?.original)?.etag });
      } catch (error) {
        if (!resource || !hasErrorCode(error, 'PRECONDITION_FAILED')) throw error;
        setLatest(await resource.loadLatest());
        throw new Error('Nothing was saved, because it was changed after you began to edit.', { cause: error });
      }
    },
    differences: resource && latest && (
      <>
        <Differences saved={omitStatus(latest)} edited={omitStatus(resource.original)} editedLabel="Previous" />
        <p>Secrets are not compared. Replace saves the form as it is, which can revert these changes.</p>
      </>
    ),
  };
}

/** Blanks the fields that no form sets. */
function omitStatus(resource: Resource): Record<string, unknown> {
  return { ...resource, etag: undefined, lastError: undefined, lastUsedAt: undefined };
}
