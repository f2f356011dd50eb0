import { isDeepStrictEqual } from 'node:util';
import type { Collation, Folding, SourceCollation } from './table-schema-format.ts';

interface CharacterMap {
  readonly folded: ReadonlyMap<string, string>;
  /** The inverse of `folded`: every character that folds to the key. */
  readonly variants: ReadonlyMap<string, readonly string[]>;
}

const MAX_CACHED_MAPS = 100;
const characterMaps = new Map<string, CharacterMap>();

export function isSourceCollation(collation: Collation | undefined): collation is SourceCollation {
  return collation?.folding !== undefined;
}

/** Returns the one-character lowercase mapping of `character`, as DuckDB's `lower` does. */
export function toLowercaseLetter(character: string): string {
  return character.toLowerCase()[0]!;
}

/**
 * Removes the accents of `character`, as DuckDB's `strip_accents` does for the characters that a `Folding` can hold.
 */
export function toBaseLetter(character: string): string {
  return character.normalize('NFD')[0]!;
}

export function parseRanges(ranges: string): [first: number, last: number][] {
  return Array.from(ranges.matchAll(/(\w+)-(\w+)/g), ([, first, last]) => [parseInt(first!, 16), parseInt(last!, 16)]);
}

export function formatRanges(ranges: readonly (readonly [first: number, last: number])[]): string {
  return ranges.map((range) => range.map((codePoint) => codePoint.toString(16)).join('-')).join();
}

export function listCharacters(ranges: string): string[] {
  return parseRanges(ranges).flatMap(([first, last]) =>
    Array.from({ length: last - first + 1 }, (_, index) => String.fromCodePoint(first + index)),
  );
}

function getCharacterMap({ caseRanges, accentRanges, substitutions }: Folding): CharacterMap {
  if (characterMaps.size > MAX_CACHED_MAPS) characterMaps.clear();
  return characterMaps.getOrInsertComputed([caseRanges, accentRanges, ...substitutions].join(' '), () => {
    const steps = [
      new Map(listCharacters(caseRanges).map((character) => [character, toLowercaseLetter(character)])),
      new Map(listCharacters(accentRanges).map((character) => [character, toBaseLetter(character)])),
      new Map(substitutions.map((pair) => [pair[0]!, pair[1]!])),
    ];
    const characters = new Set(steps.flatMap((step) => [...step].flat()));
    const foldCharacter = (character: string): string =>
      steps.reduce((current, step) => step.get(current) ?? current, character);
    return {
      folded: new Map(Array.from(characters, (character) => [character, foldCharacter(character)])),
      variants: Map.groupBy(characters, foldCharacter),
    };
  });
}

/** Applies the collation's folding to each character of `text`. Keeps its length and its trailing spaces. */
export function foldText(text: string, { folding }: SourceCollation): string {
  const { folded } = getCharacterMap(folding);
  // A join folds each key on the event loop, and `Array.from` takes three times as long.
  let foldedText = '';
  for (const character of text) foldedText += folded.get(character) ?? character;
  return foldedText;
}

export function trimIgnoredSpaces(text: string, { ignoresTrailingSpaces }: Collation): string {
  return ignoresTrailingSpaces ? text.replace(/(?<! ) +$/, '') : text;
}

/** Returns the comparison key of `text`. Two texts are equal under `collation` if and only if their keys are equal. */
export function toCollationKey(text: string, collation: SourceCollation | undefined): string {
  return collation ? foldText(trimIgnoredSpaces(text, collation), collation) : text;
}

/** Lists every character that equals `character` under the collation, including `character` itself. */
export function listVariants(character: string, { folding }: SourceCollation): readonly string[] {
  const { folded, variants } = getCharacterMap(folding);
  return variants.get(folded.get(character) ?? character) ?? [character];
}

/** Whether folding ASCII text is the same as lowercasing it, which is false in Turkish. */
export function isAsciiLowercased(collation: SourceCollation): boolean {
  const letters = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
  return foldText(letters, collation) === letters.toLowerCase();
}

/** Returns the collation that ignores only the differences that both `left` and `right` ignore. */
export function intersectCollations(left: SourceCollation, right: SourceCollation): SourceCollation {
  if (isDeepStrictEqual(left, right)) return left;
  const intersectRanges = (step: 'caseRanges' | 'accentRanges'): string =>
    formatRanges(
      parseRanges(left.folding[step])
        .flatMap(([first, last]) =>
          parseRanges(right.folding[step]).map(
            ([start, end]) => [Math.max(first, start), Math.min(last, end)] as const,
          ),
        )
        .filter(([first, last]) => first <= last),
    );
  return {
    ignoresCase: left.ignoresCase && right.ignoresCase,
    ignoresAccents: left.ignoresAccents && right.ignoresAccents,
    ignoresTrailingSpaces: left.ignoresTrailingSpaces && right.ignoresTrailingSpaces,
    folding: {
      caseRanges: intersectRanges('caseRanges'),
      accentRanges: intersectRanges('accentRanges'),
      substitutions: left.folding.substitutions.filter((pair) => right.folding.substitutions.includes(pair)),
      contractions: left.folding.contractions,
    },
  };
}

/** Whether `outer` ignores every difference that `inner` ignores. */
export function coversCollation(outer: SourceCollation | undefined, inner: SourceCollation): boolean {
  return outer !== undefined && isDeepStrictEqual(intersectCollations(inner, outer), inner);
}
