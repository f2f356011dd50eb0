import { ArrayOverlap, type EntityManager } from 'typeorm';
import { canSeeOwnedBy, hasScope, canSeeAllSources } from '#auth';
import { SHARED_TEAM, VirtualTableEntity } from './entities.ts';
import { createInUseError } from './errors.ts';

/** `team` is that of the virtual tables `names`, unless they are shared. */
export async function assertNotUsedByVirtualTable(
  names: readonly string[],
  manager: EntityManager,
  team?: string,
): Promise<void> {
  const dependent = await manager.findOneBy(VirtualTableEntity, { uses: ArrayOverlap(names), ...(team && { team }) });
  if (!dependent) return;
  const ownerTeam = dependent.team === SHARED_TEAM ? undefined : dependent.team;
  const usedName = names.find((name) => dependent.uses.includes(name))!;
  throw createInUseError(usedName, 'deleted', {
    usedName,
    description: `the virtual table "${dependent.name}"${ownerTeam ? ` of the team "${ownerTeam}"` : ''}`,
    // For a key with `sources`, the dependent may also read a source that does not exist for it.
    isVisibleTo: (caller) =>
      hasScope(caller, 'admin') || (canSeeOwnedBy(caller, ownerTeam) && canSeeAllSources(caller)),
  });
}
