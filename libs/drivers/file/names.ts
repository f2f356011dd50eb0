import { findByName } from '#connector';

/** Returns column names that a query can use: single-line, non-blank, and unique without regard to case. */
export function normalizeColumnNames(rawNames: readonly (string | null | undefined)[]): string[] {
  const names = rawNames.map((name) =>
    (name ?? '')
      .normalize()
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim(),
  );
  const existingNames = new Set(names.map((name) => name.toLowerCase()));
  const lastSuffixes = new Map<string, number>();
  return names.map((name, index) => {
    const base = name || `column${index + 1}`;
    const key = base.toLowerCase();
    if (!lastSuffixes.has(key) && (name || !existingNames.has(key))) {
      lastSuffixes.set(key, 1);
      return base;
    }
    let suffix = lastSuffixes.get(key) ?? 1;
    while (existingNames.has(`${key}_${++suffix}`));
    lastSuffixes.set(key, suffix);
    return `${base}_${suffix}`;
  });
}

/** Finds `name` in `entries`. `productId` also matches `Product ID` or `product_id`, if the match is unique. */
export function findByNormalizedName<T extends { readonly name: string }>(
  entries: readonly T[],
  name: string,
): T | undefined {
  const exactMatch = findByName(entries, name);
  if (exactMatch) return exactMatch;
  const candidates = entries.filter((entry) => normalizeName(entry.name) === normalizeName(name));
  return candidates.length === 1 ? candidates[0] : undefined;
}

function normalizeName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]/g, '');
}
