/**
 * Builds a SQL template that concatenates SQL fragments and user-supplied text. The text is collected in `texts` and
 * passed as arguments from `$2` onwards.
 */
export class TextBuilder {
  readonly texts: string[] = [];

  quote(value: string): string {
    return `$${this.texts.push(value) + 1}`;
  }

  quoteList(values: readonly string[]): string {
    return `[${values.map((value) => this.quote(value)).join(', ')}]`;
  }

  join(parts: readonly string[]): string {
    return `CASE WHEN $1 IS NOT NULL THEN concat('', ${parts.join(', ') || "''"}) END`;
  }
}

/** Returns the literal text of a quoted or escaped token in a .NET format. */
export function unquoteToken(token: string): string {
  if (token.length === 1) return token;
  return token.startsWith('\\') ? token.slice(1) : /^['"]/.test(token) ? token.slice(1, -1) : token;
}
