import type { Column } from '#connector';
import { FabricError } from '#errors';
import { toDuckDbType, MAX_PRECISION, toSqlType } from '#tsql';
import type { Fetch } from '../core/plan.ts';
import { isUnsized } from '../core/planned-table.ts';
import type { EngineError } from './errors.ts';
import {
  buildIsNonFiniteSql,
  buildNonFiniteValueSql,
  canBeNonFinite,
  NonFiniteValueError,
  toNonFiniteError,
} from './non-finite.ts';
import { buildStrictCastSql } from './strict-casts.ts';
import type { QueryWorkspace } from './workspace.ts';

const MISMATCH_ERROR = /^kiwi_type_mismatch (\d+)$/;
const MAX_REPORTED_VALUE_LENGTH = 60;

/** A column of a spool that DuckDB reads as text. */
interface TextColumn {
  readonly fetch: Fetch;
  readonly column: Column;
  readonly file: string;
  readonly field: string;
}

/** A decimal without a declared size has more fraction digits than assumed. The query can be retried with `scale`. */
export class DecimalScaleError extends Error {
  constructor(
    readonly tableName: string,
    readonly columnName: string,
    readonly scale: number,
  ) {
    super(`The column "${columnName}" of "${tableName}" needs a scale of ${scale}.`);
  }
}

/**
 * Makes a query fail at a value that does not fit its column's type, and locates the value afterwards. Tracking row
 * numbers during the query would be slow.
 */
export class TypeMismatchDetector {
  private readonly checkedColumns: TextColumn[] = [];

  constructor(
    private readonly workspace: QueryWorkspace,
    private readonly allowsNonFinite: boolean,
  ) {}

  buildCheckedValueSql(textColumn: TextColumn): string {
    const index = this.checkedColumns.push(textColumn) - 1;
    const text = `fetched.${textColumn.field}`;
    const valueSql = this.buildValueSql(text, textColumn.column);
    return `CASE WHEN ${text} IS NOT NULL THEN coalesce(${valueSql}, error('kiwi_type_mismatch ${index}')) END`;
  }

  /** Returns the specific error for a type mismatch or a non-finite value, and undefined for any other engine error. */
  async explainError({ reason }: EngineError): Promise<Error | undefined> {
    const textColumn = this.checkedColumns[Number(MISMATCH_ERROR.exec(reason)?.[1])];
    if (!textColumn) return toNonFiniteError(reason);
    const { fetch, column, file, field } = textColumn;
    if (!this.allowsNonFinite && canBeNonFinite(column)) {
      const nonFiniteRows = await this.workspace.queryRows(
        `SELECT 1 FROM ${file} WHERE ${buildIsNonFiniteSql(field)} LIMIT 1`,
      );
      if (nonFiniteRows.length > 0) return new NonFiniteValueError();
    }
    const origin = findStoredColumn(textColumn);
    const scale = isUnsized(origin.column) ? await this.findRequiredScale(textColumn) : undefined;
    // After its first change a scale only increases, so the retries terminate.
    const minScale = origin.column.precision === undefined ? 0 : origin.column.scale! + 1;
    if (scale !== undefined && scale >= minScale)
      return new DecimalScaleError(origin.tableName, origin.column.name, scale);

    const [[row, value] = []] = await this.workspace.queryRows(`
      SELECT row_index, left(${field}, ${MAX_REPORTED_VALUE_LENGTH}) FROM (SELECT row_number() OVER () AS row_index, ${field} FROM ${file})
      WHERE ${field} IS NOT NULL AND (${this.buildValueSql(field, column)}) IS NULL LIMIT 1`);
    const type = column.type === 'decimal' ? toDuckDbType(toSqlType(column)).toLowerCase() : column.type;
    const output = fetch.request.pushdownQuery?.outputs.get(column);
    if (output?.kind === 'aggregate' && column.type !== 'decimal' && /^-?\d+$/.test(String(value))) {
      return new FabricError(
        'QUERY_FAILED',
        `Arithmetic overflow: ${column.name} is ${String(value)}, too large for ${type}.`,
        {
          hint: 'CAST the operands to a wider type, such as bigint.',
        },
      );
    }
    return new FabricError(
      'VALUE_DOES_NOT_FIT',
      `Row ${String(row)} fetched from "${origin.tableName}" has ${JSON.stringify(value)} in column "${column.name}", which does not fit its type, ${type}.`,
      { hint: 'Declare the column in its capability with another "type", or with more "precision" and "scale".' },
    );
  }

  private buildValueSql(text: string, column: Column): string {
    const finiteValue = buildStrictCastSql(text, column);
    return this.allowsNonFinite && canBeNonFinite(column)
      ? buildNonFiniteValueSql(text, column, finiteValue)
      : finiteValue;
  }

  /** Returns the smallest scale that fits every value, or undefined if none does. */
  private async findRequiredScale({ file, field }: TextColumn): Promise<number | undefined> {
    const buildMaxLengthSql = (pattern: string): string =>
      `CAST(max(length(regexp_extract(${field}, '${pattern}', 1))) AS INTEGER)`;
    const [[areNumbers, integerDigits, fractionDigits] = []] = await this.workspace.queryRows(String.raw`
      SELECT bool_and(regexp_full_match(${field}, '[+-]?\d*\.?\d+')), ${buildMaxLengthSql(String.raw`^[+-]?0*(\d*)`)},
        ${buildMaxLengthSql(String.raw`\.(\d*[1-9])`)} FROM ${file} WHERE NOT ${buildIsNonFiniteSql(field)}`);
    return areNumbers === true && Number(integerDigits) + Number(fractionDigits) <= MAX_PRECISION
      ? Number(fractionDigits)
      : undefined;
  }
}

/** Returns the stored column that a fetched column derives from, or else the fetched column. */
function findStoredColumn({ fetch: { tables, request }, column }: TextColumn): { tableName: string; column: Column } {
  const output = request.pushdownQuery?.outputs.get(column);
  const field = output?.kind === 'aggregate' ? output.operand : output;
  if (field?.kind !== 'field') return { tableName: request.name, column };
  const index = request.pushdownQuery!.tables.findIndex(({ id }) => id === field.table);
  return { tableName: tables[index]!.name, column: field.column };
}
