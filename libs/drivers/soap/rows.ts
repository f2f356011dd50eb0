import { type Column, type TableDeclaration, findByName } from '#connector';
import { FabricError, suggestClosestName } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import type { Field, Operation } from './operation.ts';
import { toSimpleColumn } from './simple-types.ts';

/** A location in an operation's output that could hold its rows. */
interface RowLocation {
  readonly path: readonly string[];
  readonly fields: readonly Field[];
  /** Whether the search stops here, because this is a list or a scalar. */
  readonly isLeaf: boolean;
}

/**
 * Locates the rows: at `rowsPath`, or else where the `declaredColumns` are, or else inside any single-field wrappers.
 */
export function resolveRowSchema(
  operation: Operation,
  rowsPath: string | undefined,
  declaredColumns: TableDeclaration['columns'] = [],
): { rowsPath: readonly string[]; columns: Column[] } {
  const { output, types } = operation;
  const root: RowLocation = { path: [], fields: output?.fields ?? [], isLeaf: false };
  const enterField = ({ path }: RowLocation, field: Field): RowLocation => ({
    path: [...path, field.name],
    fields: types[field.type] ?? [{ ...field, isList: false }],
    isLeaf: !!field.isList || !types[field.type],
  });
  const findMissingColumnIndex = ({ fields }: RowLocation): number =>
    declaredColumns.findIndex(({ name }) => !findByName(fields, name) && !findByName(fields, name.split('.')[0]!));

  let location = root;
  if (rowsPath === undefined) {
    const visitedTypes = new Set<readonly Field[]>();
    while (!location.isLeaf && location.fields.length === 1 && !visitedTypes.has(location.fields)) {
      visitedTypes.add(location.fields);
      location = enterField(location, location.fields[0]!);
    }
    const breadthFirstQueue = [root];
    for (const candidate of findMissingColumnIndex(location) < 0 ? [] : breadthFirstQueue) {
      for (const field of candidate.fields) {
        const fields = types[field.type];
        if (fields && !breadthFirstQueue.some((visitedEntry) => visitedEntry.fields === fields))
          breadthFirstQueue.push(enterField(candidate, field));
      }
    }
    location = [location, ...breadthFirstQueue].find((candidate) => findMissingColumnIndex(candidate) < 0) ?? location;
  }
  for (const name of rowsPath
    ?.replace(/^\$\.?/, '')
    .split('.')
    .filter(Boolean) ?? []) {
    const field = findByName(location.fields, name);
    if (!field && !isUntyped(location)) throw createUnknownFieldError(operation, location, name, '/options/rowsPath');
    location = enterField(location, field ?? { name, namespace: '', type: 'anyType' });
  }
  const index = findMissingColumnIndex(location);
  if (index >= 0 && !isUntyped(location))
    throw createUnknownFieldError(operation, location, declaredColumns[index]!.name, `/columns/${index}/name`);

  const columns = [...new Map(location.fields.map((field) => [field.name, field])).values()].map((field): Column =>
    field.isList || types[field.type] ? { name: field.name, type: 'Json', isNullable: true } : toSimpleColumn(field),
  );
  return { rowsPath: location.path, columns };
}

/** Returns the rows at `rowsPath`, flattening any lists on the path. A scalar becomes a row with one column. */
export function extractRows(output: JsonObject, rowsPath: readonly string[]): JsonObject[] {
  let values: Json[] = [output];
  for (const name of rowsPath) values = values.flatMap((value) => (isJsonObject(value) ? (value[name] ?? []) : []));
  return values.map((value) => (isJsonObject(value) ? value : { [rowsPath.at(-1)!]: value }));
}

/** Whether the schema leaves the location's content undefined, as with `any`. */
function isUntyped({ fields }: RowLocation): boolean {
  return fields.every(({ type }) => type === 'anyType');
}

function createUnknownFieldError(
  operation: Operation,
  { fields }: RowLocation,
  name: string,
  pointer: string,
): FabricError {
  const names = fields.map((field) => field.name);
  return new FabricError('UNKNOWN_COLUMN', `The response of "${operation.name}" has no field "${name}".`, {
    pointer,
    hint: suggestClosestName(name, names) ?? `The fields at that path are: ${names.join(', ') || 'none'}.`,
  });
}
