import { distance } from 'fastest-levenshtein';

// Bounds the work that a request full of long misspellings can cause.
const MAX_NAME_LENGTH = 200;
const MAX_CANDIDATES = 1000;

/** Returns a hint that names the candidate with the smallest edit distance to `name`, or undefined if none is close. */
export function suggestClosestName(
  name: string,
  candidates: Iterable<string | { readonly name: string }>,
): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  let nearestName: string | undefined;
  let distanceBound = Math.max(2, Math.floor(name.length / 3)) + 1;
  let candidateCount = 0;
  for (const entry of candidates) {
    if (++candidateCount > MAX_CANDIDATES) break;
    const candidate = typeof entry === 'string' ? entry : entry.name;
    const editDistance = distance(name.toLowerCase(), candidate.toLowerCase());
    if (editDistance < distanceBound) [nearestName, distanceBound] = [candidate, editDistance];
  }
  return nearestName === undefined ? undefined : `Did you mean "${nearestName}"?`;
}

/** Whether `key` differs from `keyword` by one character or by the order of its characters. */
export function isMisspelling(key: string, keyword: string): boolean {
  if (Math.abs(key.length - keyword.length) > 1) return false;
  return distance(key, keyword) <= 1 || key.split('').sort().join() === keyword.split('').sort().join();
}
