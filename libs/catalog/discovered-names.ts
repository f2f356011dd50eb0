import type { Connector, TableSchema } from '#connector';
import { isResourceName } from '#http/server';
import type { CapabilityEntity } from './entities.ts';

/**
 * Returns a capability name for each of `schemas`, unique without regard to case. If tables share a name, the table
 * that the source resolves the name to keeps it; the others get a schema prefix or a numeric suffix. A table in
 * `registeredRows` keeps the name from its earlier discovery.
 */
export async function chooseTableNames(
  schemas: readonly TableSchema[],
  prefix: string,
  connector: Connector,
  registeredRows: readonly CapabilityEntity[],
): Promise<string[]> {
  const rowsBySourceName = Map.groupBy(registeredRows, ({ shape }) => shape.sourceName);
  const names = new Map<TableSchema, string>();
  const usedNames = new Set<string>();
  const assignName = (schema: TableSchema, name: string): void => {
    names.set(schema, name);
    usedNames.add(name.toLowerCase());
  };

  for (const schema of schemas) {
    const candidates = [schema.name, getQualifiedName(schema)].flatMap((name) => [
      prefix + name,
      toValidName(prefix + name),
    ]);
    const row = rowsBySourceName
      .get(schema.sourceName)
      ?.find(
        ({ tableName }) =>
          candidates.some((name) => name.toLowerCase() === tableName.toLowerCase()) ||
          tableName.replace(/_\d+$/, '') === candidates.at(-1),
      );
    if (row) assignName(schema, row.tableName);
  }

  for (const [lowerCaseName, group] of Map.groupBy(schemas, ({ name }) => toValidName(name).toLowerCase())) {
    const defaultSchema = group.length === 1 ? group[0] : await findDefaultSchema(group, lowerCaseName, connector);
    for (const schema of group) {
      if (names.has(schema)) continue;
      const [unqualifiedName, qualifiedName] = [
        toValidName(prefix + schema.name),
        toValidName(prefix + getQualifiedName(schema)),
      ];
      let name =
        schema === defaultSchema && !usedNames.has(unqualifiedName.toLowerCase()) ? unqualifiedName : qualifiedName;
      for (let suffix = 2; usedNames.has(name.toLowerCase()); suffix++) name = `${qualifiedName}_${suffix}`;
      assignName(schema, name);
    }
  }
  return schemas.map((schema) => names.get(schema)!);
}

async function findDefaultSchema(
  group: readonly TableSchema[],
  lowerCaseName: string,
  connector: Connector,
): Promise<TableSchema | undefined> {
  // PostgreSQL resolves an unquoted name in any letter case to the lower-case table.
  const caseVariants = new Set(
    group.map(({ name }) => name).toSorted((a, b) => Number(b === lowerCaseName) - Number(a === lowerCaseName)),
  );
  for (const caseVariant of caseVariants) {
    const resolvedSchema = await connector.describeTable(caseVariant, 'Table');
    const schema = group.find(({ sourceName }) => sourceName === resolvedSchema?.sourceName);
    if (schema) return schema;
  }
  return undefined;
}

function getQualifiedName({ sourceName }: TableSchema): string {
  return sourceName.replaceAll('"', '').replaceAll('.', '_');
}

function toValidName(name: string): string {
  const trimmedName = name.replace(/\p{Cc}/gu, ' ').trim();
  return isResourceName(trimmedName, Infinity) ? trimmedName : '_';
}
