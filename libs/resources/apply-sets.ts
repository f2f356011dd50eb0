import type { EntityManager } from 'typeorm';
import type { ResourceKind } from './resources.dto.ts';

// A set is the resources that applies under one set name have declared. Pruning deletes only members of that set.

type MemberKind = ResourceKind | 'File';
export type SetMembers = Record<MemberKind, string[]>;

const TABLES: Record<MemberKind, { table: string; nameSql: string; condition?: string }> = {
  DataSource: { table: 'kiwi_data_sources', nameSql: 'name' },
  Capability: { table: 'kiwi_capabilities', nameSql: 'table_name' },
  VirtualTable: { table: 'kiwi_virtual_tables', nameSql: 'name', condition: "team = ''" },
  Definition: { table: 'kiwi_saga_definitions', nameSql: 'name' },
  File: { table: 'kiwi_files', nameSql: 'id::text' },
};

export function createEmptyMembers(): SetMembers {
  return { DataSource: [], Capability: [], VirtualTable: [], Definition: [], File: [] };
}

/** Returns the names of the members of `setName` that are not in `declaredNames`. */
export async function listUndeclaredMembers(
  manager: EntityManager,
  setName: string,
  kind: MemberKind,
  declaredNames: readonly string[],
): Promise<string[]> {
  const { table, nameSql } = TABLES[kind];
  const rows = await manager.query<{ name: string }[]>(
    `SELECT DISTINCT ${nameSql} AS name FROM ${table} WHERE apply_set = $1 AND ${nameSql} <> ALL ($2) ORDER BY 1`,
    [setName, declaredNames],
  );
  return rows.map(({ name }) => name);
}

/** Returns the names of the capabilities that are in no set, because no apply has created or declared them. */
export async function listUnassignedCapabilities(manager: EntityManager): Promise<Set<string>> {
  const rows = await manager.query<{ name: string }[]>(
    'SELECT table_name AS name FROM kiwi_capabilities WHERE apply_set IS NULL',
  );
  return new Set(rows.map(({ name }) => name));
}

/** Moves `members` into the set `setName`. Returns whether any of them was in no set or in another. */
export async function addMembers(manager: EntityManager, setName: string, members: SetMembers): Promise<boolean> {
  let hasAddedMember = false;
  for (const [kind, { table, nameSql, condition = 'true' }] of Object.entries(TABLES)) {
    const [, rowCount] = await manager.query<[unknown, number]>(
      `UPDATE ${table} SET apply_set = $1 WHERE ${nameSql} = ANY ($2) AND apply_set IS DISTINCT FROM $1 AND ${condition}`,
      [setName, members[kind as MemberKind]],
    );
    hasAddedMember ||= rowCount > 0;
  }
  return hasAddedMember;
}
