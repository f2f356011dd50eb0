const FORMAT_TOKENS: readonly (readonly [RegExp, string])[] = [
  [/^y{4}$/i, '%Y'],
  [/^yy?$/i, '%y'],
  [/^m{4}$/i, '%B'],
  [/^m{3}$/i, '%b'],
  [/^mm?$/i, '%m'],
  [/^dd?$/i, '%d'],
  [/^HH?$/, '%H'],
  [/^hh?$/, '%I'],
  [/^ss?$/i, '%S'],
  [/^f+$/, '%f'],
  [/^tt$/, '%p'],
  [/^T$/, 'T'],
];

/**
 * Converts a `format` such as `dd/MM/yyyy HH:mm` for DuckDB's `strptime`. Returns undefined if it is not a date format.
 */
export function toStrptimeFormat(format: string): string | undefined {
  const translatedFormat = format.includes('%')
    ? format
    : format
        .replace(/([a-z])\1*/gi, (token) => FORMAT_TOKENS.find(([pattern]) => pattern.test(token))?.[1] ?? '%?')
        .replace(/(%[HI]\W?)%m/, '$1%M');
  const hasOnlyKnownTokens = !/%(?![YyBbmdHIMSfp])/.test(translatedFormat);
  const isCompleteDate = [/%[Yy]/g, /%[Bbm]/g, /%d/g].every((part) => translatedFormat.match(part)?.length === 1);
  return hasOnlyKnownTokens && isCompleteDate ? translatedFormat : undefined;
}
