import { suggestClosestName } from '#errors';
import type { Source, Table } from '../model/catalog-view.ts';
import type { PlanContext } from './step-operation.ts';

/** Returns the source that the step's `dataSource` names, if any. Reports an unknown name. */
export function findSource({ resolver, catalog }: PlanContext): Source | undefined {
  const name = resolver.step.dataSource;
  if (name === undefined) return undefined;
  const source = catalog.findSource(name);
  if (!source) {
    const hint = suggestClosestName(name, catalog.sources) ?? 'Register it with POST /api/datasources.';
    resolver.addIssue('UNKNOWN_SOURCE', '/dataSource', `No data source is registered as "${name}".`, hint);
  }
  return source;
}

/** Returns the table or procedure `name`, if a name is given. Reports an unknown name at `pointer`. */
export function findTable(
  { resolver, catalog }: PlanContext,
  name: string | undefined,
  pointer: string,
): Table | undefined {
  if (name === undefined) return undefined;
  const table = catalog.findTable(name);
  if (!table) {
    const hint = suggestClosestName(name, catalog.tables) ?? 'Register it with POST /api/capabilities.';
    resolver.addIssue('UNKNOWN_TABLE', pointer, `No table or procedure is registered as "${name}".`, hint);
  }
  return table;
}
