import { suggestClosestName } from '#errors';
import type { Json } from '#json';
import { throwInvalidQuery, throwQueryError } from '../errors.ts';
import type { Name } from '../syntax/tree.ts';
import type { ColumnRef, NamedColumn } from '../tree/nodes.ts';
import {
  type CatalogEntry,
  type Context,
  type RangeVariable,
  isSameName,
  type Scope,
  type BoundTable,
} from './context.ts';

export function stripDefaultSchema(parts: readonly string[]): string {
  return (parts.length > 1 && isSameName(parts[0]!, 'dbo') ? parts.slice(1) : parts).join('.');
}

/**
 * Finds the table with the name `parts`. `localName` is its name within its source, and is absent if `parts` is a
 * registered name, which may itself contain dots.
 */
export function resolveTableName(
  parts: readonly string[],
  { binder, sourceName: defaultSourceName }: Context,
): { entry: CatalogEntry; localName?: string } {
  const { lookup, tableNames } = binder.options;
  const name = stripDefaultSchema(parts);
  const registeredEntry = defaultSourceName === undefined ? lookup(name) : undefined;
  if (registeredEntry)
    return { entry: registeredEntry, localName: 'columnTypes' in registeredEntry ? name : undefined };

  const [sourceName, localName] =
    parts.length === 3 ? [parts[0], stripDefaultSchema(parts.slice(1))] : [defaultSourceName, name];
  if (sourceName === undefined) {
    const hint = suggestClosestName(name, tableNames?.() ?? []) ?? 'Use the name under which the table is registered.';
    throwQueryError('UNKNOWN_TABLE', `There is no table "${name}".`, hint);
  }
  const sourceEntry = lookup(localName, sourceName);
  if (sourceEntry) return { entry: sourceEntry, localName };
  // A virtual table belongs to no source, so USE does not hide it.
  const virtualTable = lookup(name);
  if (virtualTable && 'sql' in virtualTable) return { entry: virtualTable };
  const hint = 'INFORMATION_SCHEMA.TABLES lists the registered tables, with their source in TABLE_CATALOG.';
  return throwQueryError('UNKNOWN_TABLE', `There is no table "${localName}" in the source "${sourceName}".`, hint);
}

function* iterateScopes(scope: Scope | undefined): Generator<Scope> {
  for (let level = scope; level; level = level.outer) yield level;
}

export function findRange(scope: Scope | undefined, qualifier: readonly string[]): RangeVariable {
  const name = stripDefaultSchema(qualifier);
  const levels = [...iterateScopes(scope)].map((level) => level.ranges);
  for (const ranges of levels) {
    const exactMatch = ranges.find((range) => isSameName(range.name, name));
    if (exactMatch) return exactMatch;
    const [match, secondMatch] = ranges.filter(({ shortNames }) =>
      shortNames?.some((shortName) => isSameName(shortName, name)),
    );
    if (secondMatch) throwInvalidQuery(`"${name}" names two tables.`, 'Use a distinct alias for each table.');
    if (match) return match;
  }
  const hint =
    suggestClosestName(
      name,
      levels.flat().map((range) => range.name),
    ) ?? 'Use an alias from the FROM clause. To refer to an earlier table from a derived one, use APPLY.';
  return throwQueryError('UNKNOWN_TABLE', `There is no table or alias "${name}" here.`, hint);
}

export function findColumn(scope: Scope | undefined, parts: readonly string[]): NamedColumn {
  const name = parts.at(-1)!;
  const levels =
    parts.length > 1
      ? [[findRange(scope, parts.slice(0, -1))]]
      : [...iterateScopes(scope)].map((level) => level.ranges);
  for (const ranges of levels) {
    const [match, secondMatch] = ranges.flatMap((range) =>
      findMatchingColumns(range.columns, name).map((column) => ({ range, column })),
    );
    if (match && secondMatch)
      throwInvalidQuery(
        `The column name "${name}" is ambiguous.`,
        `Write ${match.range.name}.${name} or ${secondMatch.range.name}.${name}.`,
      );
    if (match) return match.column;
  }
  const names = levels.flat().flatMap((range) => range.columns.map((column) => column.name));
  const hint =
    suggestClosestName(name, names) ??
    "Write text in 'single quotes'. An alias from the select list is known only to ORDER BY.";
  return throwQueryError('UNKNOWN_COLUMN', `There is no column "${parts.join('.')}".`, hint);
}

/**
 * Finds the columns called `name`. A source may have names that differ only in case, so an exact match takes
 * precedence.
 */
function findMatchingColumns(columns: readonly NamedColumn[], name: string): NamedColumn[] {
  const exactMatches = columns.filter((column) => column.name === name);
  return exactMatches.length > 0 ? exactMatches : columns.filter((column) => isSameName(column.name, name));
}

/** Returns the key in `parameters` of the parameter `name`, which has no `@`. */
export function findParameterKey(parameters: Readonly<Record<string, Json>>, name: string): string | undefined {
  return Object.hasOwn(parameters, name)
    ? name
    : Object.keys(parameters).find((key) => isSameName(key.replace(/^@/, ''), name));
}

export function findParameter({ binder }: Context, reference: string): Json {
  const { parameters = {} } = binder.options;
  const name = reference.slice(1);
  const key = findParameterKey(parameters, name);
  if (key !== undefined) return parameters[key] ?? null;
  if (name.startsWith('@'))
    throwQueryError(
      'UNSUPPORTED',
      `${reference} is not supported.`,
      'A query has no session. Pass the value as a parameter.',
    );
  return throwQueryError(
    'UNKNOWN_PARAMETER',
    `There is no value for ${reference}.`,
    suggestClosestName(name, Object.keys(parameters)) ?? `Add "${name}" to the parameters.`,
  );
}

/**
 * Applies the column list `names`, if any, and checks that every column has a unique name, as a derived table requires.
 */
export function applyColumnNames(table: BoundTable, names?: readonly Name[]): BoundTable {
  if (names && names.length !== table.columns.length) {
    throwInvalidQuery(
      `${names.length} names are specified for ${table.columns.length} columns.`,
      'Specify one name for each column.',
    );
  }
  const columns = table.columns.map(({ name, column }, index) => ({ name: names?.[index]?.text ?? name, column }));
  const usedNames = new Set<string>();
  for (const [index, { name }] of columns.entries()) {
    if (name === '') throwInvalidQuery(`Column ${index + 1} of this table has no name.`, 'Name it with AS.');
    if (usedNames.has(name)) throwInvalidQuery(`This table has two columns named "${name}".`, 'Rename one with AS.');
    usedNames.add(name);
  }
  return { relation: table.relation, columns };
}

/**
 * Makes the names unique: an unnamed third column becomes `column3`, and a second `id` becomes `id_2`. A generated name
 * never takes a name that the query uses.
 */
export function assignUniqueNames(columns: readonly NamedColumn[]): NamedColumn[] {
  const explicitNames = new Set(columns.map(({ name }) => name.toLowerCase()));
  const assignedNames = new Set<string>();
  const lastSuffix = new Map<string, number>();
  return columns.map(({ name, column }, index): { name: string; column: ColumnRef } => {
    const base = name || `column${index + 1}`;
    let [candidate, suffix] = [base, lastSuffix.get(base) ?? 1];
    while (
      assignedNames.has(candidate.toLowerCase()) ||
      (candidate !== name && explicitNames.has(candidate.toLowerCase()))
    )
      candidate = `${base}_${++suffix}`;
    lastSuffix.set(base, suffix);
    assignedNames.add(candidate.toLowerCase());
    return { name: candidate, column };
  });
}
