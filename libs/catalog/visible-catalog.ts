import { canSeeSource, type CatalogGrants, getCatalogGrants, type Principal } from '#auth';
import type { DataSourceEntity, VirtualTableEntity } from './entities.ts';
import { CatalogSnapshot } from './snapshot.ts';

/** Caches of bound statements use a snapshot's identity as their key, so equal grants must get the same object. */
const viewsBySnapshot = new WeakMap<CatalogSnapshot, Map<string, CatalogSnapshot>>();

/** Stands for each team that owns nothing in the catalog, so that they share one view. It is not a valid team name. */
const TEAM_WITHOUT_ENTRIES = '*';

/** Returns the part of `snapshot` that exists for `caller`. */
export function getVisibleCatalog(snapshot: CatalogSnapshot, caller: Principal): CatalogSnapshot {
  return restrictCatalog(snapshot, getCatalogGrants(caller));
}

/** Returns the part of the complete `snapshot` that `grants` allow, with the virtual tables of their team. */
export function restrictCatalog(snapshot: CatalogSnapshot, grants: CatalogGrants = {}): CatalogSnapshot {
  const team = getViewTeam(snapshot, grants);
  const { sources } = grants;
  if (team === undefined && !sources) return snapshot;
  return viewsBySnapshot
    .getOrInsertComputed(snapshot, () => new Map())
    .getOrInsertComputed(JSON.stringify([team, sources]), () => createView(snapshot, { team, sources }));
}

/** Returns undefined if the team of `grants` has no effect on the view. */
function getViewTeam(
  { virtualTablesByTeam, sourceOwnerTeams }: CatalogSnapshot,
  { team, sources }: CatalogGrants,
): string | undefined {
  if (team === undefined || virtualTablesByTeam.has(team)) return team;
  if (sources || sourceOwnerTeams.size === 0) return undefined;
  return sourceOwnerTeams.has(team) ? team : TEAM_WITHOUT_ENTRIES;
}

function createView(snapshot: CatalogSnapshot, grants: CatalogGrants): CatalogSnapshot {
  const teamTables = grants.team === undefined ? [] : (snapshot.virtualTablesByTeam.get(grants.team) ?? []);
  const sources = snapshot.sources.filter(({ row }) => canSeeSource(grants, row));
  const { tables, virtualTables } = selectVisibleTables(snapshot, teamTables, grants);
  return new CatalogSnapshot(
    snapshot.version,
    sources,
    tables.map(({ row }) => row),
    virtualTables,
    undefined,
    grants,
  );
}

/** Returns those of the `shared` entries and of `teamTables` that read only the sources in `grants`. */
export function selectVisibleTables<
  Table extends {
    readonly name: string;
    readonly source: { readonly row: Pick<DataSourceEntity, 'name' | 'ownerTeam'> };
  },
>(
  shared: { readonly tables: readonly Table[]; readonly virtualTables: readonly VirtualTableEntity[] },
  teamTables: readonly VirtualTableEntity[],
  grants: CatalogGrants,
): { tables: Table[]; virtualTables: VirtualTableEntity[] } {
  // A team's virtual table hides whatever got its name later, so that the team's statements keep their meaning.
  const teamNames = new Set(teamTables.map(({ name }) => name.toLowerCase()));
  const isNotHidden = ({ name }: { name: string }): boolean => !teamNames.has(name.toLowerCase());
  const tables = shared.tables.filter((table) => canSeeSource(grants, table.source.row) && isNotHidden(table));
  const names = new Set(tables.map(({ name }) => name));
  const sharedTables = selectResolvable(shared.virtualTables.filter(isNotHidden), names);
  return { tables, virtualTables: [...sharedTables, ...selectResolvable(teamTables, names)] };
}

/** Returns the `candidates` that depend only on `names` and on each other, and adds them to `names`. */
function selectResolvable(candidates: readonly VirtualTableEntity[], names: Set<string>): VirtualTableEntity[] {
  for (let previousSize = -1; previousSize !== names.size;) {
    previousSize = names.size;
    for (const { name, uses } of candidates) if (uses.every((usedName) => names.has(usedName))) names.add(name);
  }
  return candidates.filter(({ name }) => names.has(name));
}
