import { quoteText } from '#connector';

/** Builds a `read_parquet` call. Hive partitioning is off, or a directory named like `a=b` would become a column. */
export function buildReadParquetSql(paths: string | readonly string[]): string {
  return `read_parquet([${[paths].flat().map(quoteText).join(', ')}], hive_partitioning = false)`;
}

/** Builds a relation with the rows of the Parquet files `paths` that are in `range`. */
export function buildDataRowsSql(paths: string | readonly string[], range?: { offset: number; count: number }): string {
  return range
    ? `(FROM ${buildReadParquetSql(paths)} LIMIT ${range.count} OFFSET ${range.offset})`
    : buildReadParquetSql(paths);
}

export function buildMatchSql(text: string, pattern: string): string {
  return `regexp_full_match(${text}, ${quoteText(pattern)})`;
}
