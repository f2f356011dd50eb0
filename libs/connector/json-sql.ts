const NONSTANDARD_JSON_PATTERN = String.raw`(?i)^(?:[^"]|"(?:[^"\\]|\\.)*")*?(?:nan|inf|,\s*[\]}])`;

/**
 * Returns DuckDB SQL that tests whether `textSql` is standard JSON. DuckDB's `json_valid` alone also accepts NaN,
 * Infinity and trailing commas.
 */
export function buildIsJsonSql(textSql: string): string {
  return `(json_valid(${textSql}) AND NOT regexp_matches(${textSql}, '${NONSTANDARD_JSON_PATTERN}'))`;
}
