import { type Column, findByName, type TableKind, type TableSchema } from '#connector';
import { suggestClosestName, type ValidationIssue, throwIfInvalid } from '#errors';
import { computeEntityTag } from '#http/server';
import type { CapabilityDto, NewCapabilityDto } from './capabilities.dto.ts';
import type { CapabilityEntity } from './entities.ts';

const MAX_DECIMAL_PRECISION = 38;

export function getTableKind({ kind = 'Table' }: Pick<NewCapabilityDto, 'kind'>): TableKind {
  return kind === 'StoredProcedure' ? 'SpWrite' : kind;
}

/**
 * Builds the stored row from `body`, with omitted fields taken from `sourceSchema`. Throws if `body` does not match the
 * source.
 */
export function buildCapabilityRow(body: NewCapabilityDto, sourceSchema: TableSchema): CapabilityEntity {
  const issues: ValidationIssue[] = [];
  // A procedure's result and a schemaless source have whatever columns are declared.
  const acceptsAnyColumn = getTableKind(body) !== 'Table' || sourceSchema.columns.length === 0;
  const resolveColumn = (candidates: readonly Column[], name: string, pointer: string): Column | undefined => {
    const column = findByName(candidates, name);
    if (!column) {
      const hint = suggestClosestName(
        name,
        candidates.map((candidate) => candidate.name),
      );
      issues.push({
        code: 'UNKNOWN_COLUMN',
        pointer,
        detail: `"${sourceSchema.sourceName}" has no column "${name}".`,
        hint,
      });
    }
    return column;
  };

  const seenNames = new Set<string>();
  const declaredColumns = body.columns?.map((column, index): Column => {
    const pointer = `/columns/${index}/name`;
    const sourceColumn = acceptsAnyColumn ? undefined : resolveColumn(sourceSchema.columns, column.name, pointer);
    const name = sourceColumn?.name ?? column.name;
    if (seenNames.has(name))
      issues.push({ code: 'INVALID_FIELD', pointer, detail: `The column "${name}" is specified twice.` });
    seenNames.add(name);
    const { type, isNullable = sourceColumn?.isNullable ?? true, scale } = column;
    const precision = column.precision ?? (scale === undefined ? undefined : MAX_DECIMAL_PRECISION);
    return {
      ...sourceColumn,
      name,
      type,
      isNullable,
      ...(precision !== undefined && { precision, scale: scale ?? 0 }),
    };
  });
  const columns = declaredColumns?.length ? declaredColumns : sourceSchema.columns;
  if (columns.length === 0 && getTableKind(body) === 'Table') {
    issues.push({
      code: 'INVALID_FIELD',
      pointer: '/columns',
      detail: 'This source does not describe its tables, so "columns" is required.',
    });
  }

  const keyCandidates = acceptsAnyColumn ? columns : sourceSchema.columns;
  const key =
    body.identityColumn === undefined
      ? body.keyColumns?.map((name, index) => resolveColumn(keyCandidates, name, `/keyColumns/${index}`)?.name ?? name)
      : [resolveColumn(keyCandidates, body.identityColumn, '/identityColumn')?.name ?? body.identityColumn];
  throwIfInvalid(issues);

  return {
    tableName: body.tableName,
    dataSourceName: body.dataSourceName,
    kind: getTableKind(body),
    description: body.description ?? null,
    shape: {
      ...sourceSchema,
      hasAllColumns: !declaredColumns?.length,
      columns,
      key: key?.length ? key : sourceSchema.key,
    },
    predicateCapabilities: body.predicateCapabilities ?? 'None',
    supportsProjection: body.supportsProjection ?? true,
    supportsPaging: body.supportsPaging ?? true,
    options: body.options ?? {},
  };
}

/** `row` must have been read from the database, because the tag depends on the order of its keys. */
export function toCapabilityDto(row: CapabilityEntity): CapabilityDto {
  const fields = toCapabilityFields(row);
  return { ...fields, etag: computeEntityTag(JSON.stringify(fields)) };
}

export function toCapabilityFields({ shape, ...row }: CapabilityEntity): Omit<CapabilityDto, 'etag'> {
  return {
    ...row,
    sourceName: shape.sourceName,
    columns: shape.columns.map(({ name, type, isNullable, precision, scale }) => ({
      name,
      type,
      isNullable,
      precision,
      scale,
    })),
    identityColumn: shape.key.length === 1 ? shape.key[0]! : null,
    keyColumns: [...shape.key],
    parameters: shape.parameters && [...shape.parameters],
    workbook: shape.workbook && { sheet: shape.workbook.sheet, sheets: [...shape.workbook.sheets] },
  };
}
