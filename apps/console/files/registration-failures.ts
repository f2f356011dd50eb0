import type { StoredFile } from '#client';
import { writeDraft } from '../ui/hooks.ts';

/** Why a file could not be registered as a table. It is kept in sessionStorage, so that it survives a reload. */
export interface RegistrationFailure {
  readonly message: string;
  /** The sheets to choose from, if the only problem is that the workbook has several. */
  readonly sheets?: readonly string[];
}

export function findRegistrationFailure({ fileId }: StoredFile): RegistrationFailure | undefined {
  return (JSON.parse(sessionStorage.getItem(`file ${fileId}`) ?? 'null') as RegistrationFailure | null) ?? undefined;
}

export function storeRegistrationFailure({ fileId }: StoredFile, failure: RegistrationFailure | null): void {
  writeDraft(`file ${fileId}`, JSON.stringify(failure));
}
