import {
  formatRanges,
  listCharacters,
  parseRanges,
  type SourceCollation,
  toBaseLetter,
  toLowercaseLetter,
} from '#connector';

// Collations differ by product, version and language, so their names are not interpreted. The source compares pairs of
// texts, and the pairs that it finds equal define the collation.

/** Latin, Greek, Cyrillic, Armenian, Georgian, Roman numerals, circled and full-width letters. No combining marks. */
const ALPHABET =
  '0-2af,386-482,48a-556,10a0-10c5,1e00-1fbc,1fc2-1fcc,1fd0-1fdb,1fe0-1fec,1ff2-1ffc,2160-216f,24b6-24cf,ff21-ff3a';
/** Equivalences that are neither a lowercase mapping nor a canonical decomposition. */
const SUBSTITUTIONS = ['øo', 'łl', 'đd', 'ħh', 'ØO', 'ŁL', 'ĐD', 'ĦH', 'ıi', 'Iı', 'ßs', 'ſs', 'ςσ', 'µμ'];
/** Digraphs in mixed case. A language that treats a digraph as one letter does not do so in this letter case. */
const DIGRAPHS = 'aA cH cS dZ dŽ gY lJ lL lY nJ nY rR sZ tY zS'.split(' ');

export type TextPair = readonly [left: string, right: string];

/**
 * Builds a collation from the pairs of `listProbePairs()` that the source found equal. Returns undefined if it ignores
 * neither case nor accents.
 */
export function buildCollation(equalPairs: readonly TextPair[]): SourceCollation | undefined {
  const confirmedPairs = new Set(equalPairs.map((pair) => pair.join()));
  const isEqual = (left: string, right: string): boolean => confirmedPairs.has([left, right].join());
  const [ignoresCase, ignoresAccents] = [isEqual('A', 'a'), isEqual('é', 'e')];
  if (!ignoresCase && !ignoresAccents) return undefined;
  const buildRanges = (mapCharacter: (character: string) => string): string => {
    const ranges: [number, number][] = [];
    for (const [first, last] of parseRanges(ALPHABET)) {
      // A range also spans the characters that map to themselves, which keeps the list short.
      let [start, hasMapping] = [first, false];
      for (let codePoint = first; codePoint <= last + 1; codePoint++) {
        const character = String.fromCodePoint(codePoint);
        if (codePoint <= last && mapCharacter(character) === character) continue;
        const isConfirmed = codePoint <= last && isEqual(character, mapCharacter(character));
        if (!isConfirmed && hasMapping) ranges.push([start, codePoint - 1]);
        if (!isConfirmed) start = codePoint + 1;
        hasMapping = isConfirmed;
      }
    }
    return formatRanges(ranges);
  };
  return {
    ignoresCase,
    ignoresAccents,
    ignoresTrailingSpaces: isEqual('a ', 'a'),
    folding: {
      caseRanges: buildRanges(toLowercaseLetter),
      accentRanges: buildRanges(toBaseLetter),
      substitutions: SUBSTITUTIONS.filter((pair) => isEqual(pair[0]!, pair[1]!)),
      contractions: DIGRAPHS.filter((digraph) => ignoresCase && !isEqual(digraph, digraph.toLowerCase())).map(
        (digraph) => digraph.toLowerCase(),
      ),
    },
  };
}

export function listProbePairs(): TextPair[] {
  const mappings = listCharacters(ALPHABET).flatMap((character) =>
    [toLowercaseLetter(character), toBaseLetter(character)].map((mappedCharacter): TextPair => [
      character,
      mappedCharacter,
    ]),
  );
  return [
    ['a ', 'a'],
    ...mappings.filter(([character, mappedCharacter]) => character !== mappedCharacter),
    ...SUBSTITUTIONS.map((pair): TextPair => [pair[0]!, pair[1]!]),
    ...DIGRAPHS.map((digraph): TextPair => [digraph, digraph.toLowerCase()]),
  ];
}
