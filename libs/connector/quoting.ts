/** Quotes an identifier in standard SQL. */
export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Returns `value` as a string literal in DuckDB SQL. */
export function quoteText(value: string): string {
  const quotedValue = `'${value.replaceAll("'", "''")}'`;
  // A NUL character would terminate the statement.
  return value.includes('\0') ? `decode(unhex('${Buffer.from(value).toString('hex')}'))` : quotedValue;
}
