import { findByName } from '#connector';
import { appendPointer, suggestClosestName } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import { isIndirect } from '../../references/reference.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';

/** The keys that an object in a step may have: the columns of a table, or the parameters of a procedure. */
interface MemberSchema {
  /** Names the table or procedure in messages. */
  readonly ownerLabel: string;
  readonly kind: 'column' | 'parameter';
  readonly definitions: readonly { readonly name: string }[];
}

/** A member of such an object. `name` has the catalog's letter case, and `value` is not resolved yet. */
interface Member {
  readonly name: string;
  readonly value: Json;
  readonly pointer: string;
}

/** Matches the keys of `input` with `schema`. Returns undefined if `input` is unresolved, or is not an object. */
export function listMembers(
  resolver: ReferenceResolver,
  input: Json,
  inputPointer: string,
  { ownerLabel, kind, definitions }: MemberSchema,
): Member[] | undefined {
  const isData = isIndirect(input);
  const object = isData ? resolver.resolve(input, inputPointer) : input;
  if (!isJsonObject(object)) {
    if (object !== UNRESOLVED)
      resolver.addIssue('INVALID_FIELD', inputPointer, `Expected an object that maps each ${kind} to its value.`);
    return undefined;
  }
  const members: Member[] = [];
  const seenNames = new Set<string>();
  for (const [key, value] of Object.entries(object)) {
    const pointer = isData ? inputPointer : appendPointer(inputPointer, key);
    const name = findByName(definitions, key)?.name;
    if (name === undefined) {
      const code = kind === 'column' ? 'UNKNOWN_COLUMN' : 'UNKNOWN_PARAMETER';
      resolver.addIssue(code, pointer, `${ownerLabel} has no ${kind} "${key}".`, () =>
        suggestClosestName(key, definitions),
      );
    } else if (seenNames.has(name)) {
      resolver.addIssue('INVALID_FIELD', pointer, `The ${kind} "${name}" is specified twice.`);
    }
    seenNames.add(name ?? key);
    // A referenced value is data: operators and references inside it are not interpreted.
    members.push({ name: name ?? key, value: isData ? { $literal: value } : value, pointer });
  }
  return members;
}

export function listColumnMembers(
  resolver: ReferenceResolver,
  table: Table,
  input: Json,
  pointer: string,
): Member[] | undefined {
  const schema: MemberSchema = {
    ownerLabel: `Table "${table.name}"`,
    kind: 'column',
    definitions: table.schema.columns,
  };
  return listMembers(resolver, input, pointer, schema);
}

/** Like `listColumnMembers`, and also reports generated columns. */
export function listAssignedColumns(
  resolver: ReferenceResolver,
  table: Table,
  input: Json,
  pointer: string,
): Member[] | undefined {
  const members = listColumnMembers(resolver, table, input, pointer);
  for (const { name, isGenerated } of table.schema.columns) {
    const member = isGenerated && members?.find((candidate) => candidate.name === name);
    if (!member) continue;
    const detail = `The column "${name}" of "${table.name}" is generated, so a step cannot write it.`;
    resolver.addIssue('INVALID_FIELD', member.pointer, detail, 'Omit the column.');
  }
  return members;
}

export function resolveMembers(resolver: ReferenceResolver, members: readonly Member[] = []): JsonObject {
  return Object.fromEntries(members.map(({ name, value, pointer }) => [name, resolver.resolve(value, pointer)]));
}
