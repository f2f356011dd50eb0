import { buildIsJsonSql, quoteName } from '#connector';
import { FabricError, suggestClosestName } from '#errors';
import type { Workspace } from '../convert/workspace.ts';
import { findByNormalizedName } from '../names.ts';
import { createAmbiguousFileError, createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import { buildDataRowsSql } from '../sql.ts';
import type {
  Cells,
  DeclaredColumn,
  Field,
  TypedColumn,
  TypedTable,
  TypeMismatch,
  ValueFormatOptions,
  WithPath,
} from '../tables.ts';
import { ConventionResolver, type ParsedColumn } from './conventions.ts';
import { checkNumberType, inferNumberType } from './numbers.ts';
import { listCandidateFormats, listUnitFormats, SHORT_YEAR_DATE, type ValueFormat } from './value-formats.ts';
import { isLosslessCast, toDuckType, toTypedColumn } from './stored-types.ts';
import { ColumnProfile } from './column-profile.ts';
import { findUnit } from './units.ts';

/** Gives each column its declared or inferred type. Writes a new table if any column had to be parsed. */
export async function convertColumnTypes(
  workspace: Workspace,
  cells: WithPath<Cells>,
  options: ValueFormatOptions,
  declaredColumns: readonly DeclaredColumn[] | undefined,
): Promise<TypedTable> {
  const { path, fields, range } = cells;
  const relation = buildDataRowsSql(path, range);
  const rowCount = Number((await workspace.queryOne<{ n: string }>(`SELECT count(*) AS n FROM ${relation}`)).n);
  if (fields.length === 0) return { isInPlace: true, rowCount, columns: (declaredColumns ?? []).map(createNullColumn) };
  const declaredFields = declaredColumns?.map((declaredColumn, index) => ({
    declared: declaredColumn,
    field: resolveField(declaredColumn, index, fields),
  }));

  const selection = declaredFields ?? fields.map((field) => ({ field, declared: undefined }));
  const analyzedColumns: (TypedColumn | ParsedColumn)[] = [];
  for (const { field, declared } of selection) {
    assertCalculated(field, declared);
    analyzedColumns.push(await analyzeColumn(workspace, relation, field, declared, options));
  }
  const parseAllFields = async (): Promise<ParsedColumn[]> => {
    const allColumns = [...analyzedColumns];
    const omittedFields = new Set(options.isLegacy ? [] : fields).difference(
      new Set(selection.map(({ field }) => field)),
    );
    for (const field of omittedFields)
      allColumns.push(await analyzeColumn(workspace, relation, field, undefined, options, false));
    return allColumns.filter((column) => 'profile' in column);
  };
  let allFields: Promise<ParsedColumn[]> | undefined;
  const resolver = new ConventionResolver(cells, rowCount, options, () => (allFields ??= parseAllFields()));
  const columns: TypedColumn[] = [];
  for (const analyzedColumn of analyzedColumns) {
    columns.push(
      'profile' in analyzedColumn
        ? await buildParsedColumn(analyzedColumn, await resolver.resolveFormat(analyzedColumn))
        : analyzedColumn,
    );
  }

  if (!range && !analyzedColumns.some((analyzedColumn) => 'profile' in analyzedColumn))
    return { isInPlace: true, rowCount, columns };
  const items = columns.map(({ sql, typeMismatch }, index) => `${typeMismatch ? 'NULL' : sql} AS t${index}`);
  await workspace.writeTable(`SELECT ${items.join(', ')} FROM ${relation}`);
  return { isInPlace: false, rowCount, columns: columns.map((column, index) => ({ ...column, sql: `t${index}` })) };
}

/** A file such as `[]` has no columns, so each declared column is all NULL. */
function createNullColumn(column: DeclaredColumn): TypedColumn {
  return { ...column, sql: 'NULL' };
}

function resolveField({ name }: DeclaredColumn, index: number, fields: readonly Field[]): Field {
  const field = findByNormalizedName(fields, name);
  if (field) return field;
  const names = fields.map((candidate) => candidate.name);
  throw new FabricError('UNKNOWN_COLUMN', `The file has no column "${name}".`, {
    pointer: `/columns/${index}/name`,
    hint: suggestClosestName(name, names) ?? `Its columns are ${names.slice(0, 50).map(quoteExcerpt).join(', ')}.`,
  });
}

async function analyzeColumn(
  workspace: Workspace,
  relation: string,
  field: Field,
  declaredColumn: DeclaredColumn | undefined,
  options: ValueFormatOptions,
  isTableColumn = true,
): Promise<TypedColumn | ParsedColumn> {
  const storedColumn = toTypedColumn(field);
  const name = declaredColumn?.name ?? field.name;
  if (field.duckType && isLosslessCast(declaredColumn ?? storedColumn, storedColumn)) {
    const column = { ...storedColumn, name, type: declaredColumn?.type ?? storedColumn.type };
    const typeMismatch = await findUnrepresentableValue(workspace, relation, storedColumn, field);
    return { ...column, typeMismatch, sql: `CAST(${storedColumn.sql} AS ${toDuckType(column)})` };
  }
  if (storedColumn.type === 'Binary')
    return decodeBinaryColumn(
      new ColumnProfile(workspace, relation, `hex(${storedColumn.sql})`),
      field,
      declaredColumn!,
    );

  // A stored NaN is a value of its type, and any text may be valid JSON or base64.
  const normalizesValues =
    !options.isLegacy &&
    storedColumn.type === 'string' &&
    declaredColumn?.type !== 'Json' &&
    declaredColumn?.type !== 'Binary';
  const profile = new ColumnProfile(workspace, relation, `CAST(${storedColumn.sql} AS VARCHAR)`, normalizesValues);
  const textColumn: TypedColumn = { name, type: 'string', sql: profile.rawSql };
  const formats = listCandidateFormats(field, declaredColumn?.type, options);
  if (formats.length === 0) return textColumn;
  await profile.loadExamples();
  if (!declaredColumn && profile.examples.length === 0) return textColumn;
  let formatMatch = await profile.findFormat(formats);
  if (!formatMatch && normalizesValues && formats.some(({ kind }) => kind === 'number')) {
    const unit = profile.examples.map(findUnit).find(Boolean);
    const unitFormats = unit ? listUnitFormats(unit, field, options) : [];
    formats.push(...unitFormats);
    formatMatch = await profile.findFormat(unitFormats);
  }
  if (formatMatch) return { ...formatMatch, name, field, declared: declaredColumn, profile };
  if (!declaredColumn) {
    if (isTableColumn && !options.dateFormat) await assertNoShortYears(profile, name);
    return textColumn;
  }
  const { type, precision, scale } = declaredColumn;
  return { name, type, precision, scale, sql: 'NULL', typeMismatch: await profile.findTypeMismatch(formats) };
}

async function assertNoShortYears(profile: ColumnProfile, name: string): Promise<void> {
  if (!(await profile.findFormat([SHORT_YEAR_DATE]))) return;
  // The format also accepts ISO dates.
  const { row, value } = (await profile.findFirstValue(`NOT regexp_matches(v, '^\\d{4}')`))!;
  const detail = `${quoteExcerpt(value)}, in row ${row} of the column ${quoteExcerpt(name)}, is a date with a two-digit year.`;
  throw createAmbiguousFileError(
    'dateFormat',
    detail,
    'to its format, such as "MM/dd/yy", which reads the years 1969 to 2068',
  );
}

function assertCalculated({ name, uncalculatedCell }: Field, declaredColumn: DeclaredColumn | undefined): void {
  if (uncalculatedCell === undefined || declaredColumn?.type === 'string') return;
  throw createUnreadableFileError(
    `Cell ${uncalculatedCell} in the column ${quoteExcerpt(name)} has a formula with no calculated result.`,
    'Recalculate and save the workbook in a spreadsheet program, or declare "columns" that omit this column or set its type to string.',
  );
}

/** Finds the first NaN or infinite number or date, which T-SQL cannot represent, or the first invalid JSON value. */
async function findUnrepresentableValue(
  workspace: Workspace,
  relation: string,
  { type, sql }: TypedColumn,
  { duckType }: Field,
): Promise<TypeMismatch | undefined> {
  if (duckType !== 'JSON' && !['float', 'double', 'Date', 'DateTime'].includes(type)) return undefined;
  const isValidSql = duckType === 'JSON' ? buildIsJsonSql(sql) : `isfinite(${sql})`;
  return new ColumnProfile(workspace, relation, `if(${isValidSql}, NULL, CAST(${sql} AS VARCHAR))`).findFirstValue(
    'true',
  );
}

/** Decodes a binary column that is declared as a string, because older Parquet writers store text as bytes. */
async function decodeBinaryColumn(
  profile: ColumnProfile,
  { storedAs }: Field,
  { name, type }: DeclaredColumn,
): Promise<TypedColumn> {
  const typeMismatch = await profile.findFirstValue(type === 'string' ? 'try(decode(unhex(v))) IS NULL' : 'true');
  return { name, type, sql: type === 'string' ? `decode(${quoteName(storedAs)})` : 'NULL', typeMismatch };
}

async function buildParsedColumn(
  { name, declared, profile }: ParsedColumn,
  format: ValueFormat | undefined,
): Promise<TypedColumn> {
  const type = format && (await (declared ? checkDeclaredType(profile, format, declared) : inferType(profile, format)));
  if (!type) return { name, type: 'string', sql: profile.rawSql };
  const value = `CAST(${format.buildValueSql(profile.text)} AS ${toDuckType(type)})`;
  return {
    name,
    type: type.type,
    precision: type.precision,
    scale: type.scale,
    typeMismatch: type.typeMismatch,
    sql: value,
  };
}

type ResolvedType = Omit<TypedColumn, 'name' | 'sql'>;

async function inferType(profile: ColumnProfile, format: ValueFormat): Promise<ResolvedType | undefined> {
  if (format.kind === 'number') return inferNumberType(profile, format);
  if (format.kind !== 'instant') return { type: format.kind };
  const hasTime = await profile.hasValue(`contains(v, ':') OR (strlen(v) > 10 AND ${buildHasTimeSql(format)})`);
  return { type: hasTime ? 'DateTime' : 'Date' };
}

async function checkDeclaredType(
  profile: ColumnProfile,
  format: ValueFormat,
  declaredColumn: DeclaredColumn,
): Promise<ResolvedType> {
  if (format.kind === 'number') return checkNumberType(profile, format, declaredColumn);
  return {
    ...declaredColumn,
    typeMismatch: declaredColumn.type === 'Date' ? await profile.findFirstValue(buildHasTimeSql(format)) : undefined,
  };
}

function buildHasTimeSql(format: ValueFormat): string {
  return `CAST(${format.buildValueSql('v')} AS TIME) <> TIME '00:00:00'`;
}
