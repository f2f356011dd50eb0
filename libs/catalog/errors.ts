import { RedactableError } from '#auth';
import { suggestClosestName, type ErrorCode, FabricError } from '#errors';
import type { Dependent } from './catalog-options.ts';
import type { Table } from './snapshot.ts';

export function createNotFoundError(
  noun: string,
  name: string,
  candidates: readonly { readonly name: string }[],
  { code = 'NOT_FOUND', pointer }: { code?: ErrorCode; pointer?: string } = {},
): FabricError {
  const hint = suggestClosestName(
    name,
    candidates.map((entry) => entry.name),
  );
  return new FabricError(code, `There is no ${noun} "${name}".`, { hint, pointer });
}

/** Returns an `IN_USE` error. `change` is the rejected change as a participle, such as "deleted". */
export function createInUseError(name: string, change: string, dependent: Dependent | string): FabricError {
  const formatDetail = (description: string): string => `"${name}" cannot be ${change}: it is used by ${description}.`;
  if (typeof dependent === 'string') return new FabricError('IN_USE', formatDetail(dependent));
  return new RedactableError(
    'IN_USE',
    formatDetail(dependent.description),
    formatDetail('something that this key does not see'),
    dependent.isVisibleTo,
  );
}

export function assertSourceNotPaused({ name, source }: Table): void {
  if (!source.row.isPaused) return;
  throw new FabricError(
    'SOURCE_PAUSED',
    `Table "${name}" cannot be queried, because its source "${source.name}" is paused.`,
    {
      hint: 'An admin resumes it with "isActive": true.',
    },
  );
}
