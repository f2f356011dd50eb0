import { type Column, buildIsJsonSql } from '#connector';
import { toDuckDbType, toSqlType } from '#tsql';

const DATE_PATTERN = String.raw`\d{4}-\d\d-\d\d`;
const TIME_OF_DAY = String.raw`([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?`;
const OFFSET_PATTERN = String.raw`[+-]\d\d(:?\d\d){0,2}`;

/**
 * Returns SQL that casts `text` to the type of `column`, or gives NULL if the value does not fit. DuckDB's own casts
 * are lossy: they round numbers, and drop offsets, eras and times of day.
 */
export function buildStrictCastSql(text: string, column: Column): string {
  const sqlType = toSqlType(column);
  const cast = `TRY_CAST(${text} AS ${toDuckDbType(sqlType)})`;
  const buildMatchSql = (pattern: string): string => `regexp_full_match(${text}, '${pattern}')`;
  switch (column.type) {
    case 'string':
      return text;
    case 'int':
    case 'long':
    case 'decimal': {
      const fitsScale = buildMatchSql(String.raw`[+-]?\d*(\.\d{0,${sqlType.scale ?? 0}}0*)?`);
      const hasExponent = buildMatchSql(String.raw`[+-]?[\d.]+[eE][+-]?\d+`);
      const roundTrips = `CAST(CAST(${cast} AS VARCHAR) AS DOUBLE) = TRY_CAST(${text} AS DOUBLE)`;
      return `CASE WHEN ${fitsScale} THEN ${cast} WHEN ${hasExponent} AND ${roundTrips} THEN ${cast} END`;
    }
    case 'float':
    case 'double':
      return `CASE WHEN isfinite(${cast}) THEN ${cast} END`;
    case 'DateTime':
      return `CASE WHEN ${buildMatchSql(`${DATE_PATTERN}([T ]${TIME_OF_DAY}Z?)?`)} THEN ${cast}
        WHEN ${buildMatchSql(`${DATE_PATTERN}[T ]${TIME_OF_DAY}${OFFSET_PATTERN}`)} THEN CAST(TRY_CAST(${text} AS TIMESTAMPTZ) AS TIMESTAMP) END`;
    case 'Date':
      return `CASE WHEN ${buildMatchSql(String.raw`${DATE_PATTERN}([T ]00:00(:00(\.0+)?)?Z?)?`)} THEN ${cast} END`;
    case 'Time':
      return `CASE WHEN ${buildMatchSql(TIME_OF_DAY)} THEN ${cast} END`;
    case 'Json':
      return `CASE WHEN ${buildIsJsonSql(text)} THEN ${text} END`;
    case 'Binary':
      return `try(from_base64(${text}))`;
    case 'bool':
    case 'Guid':
      return cast;
  }
}

/** Returns SQL that fails if `float` is NaN or infinite. T-SQL has neither value, so no result may contain one. */
export function buildFiniteCheckSql(float: string): string {
  return `CASE WHEN NOT isfinite(${float}) THEN error('Arithmetic overflow in a float.') ELSE ${float} END`;
}
