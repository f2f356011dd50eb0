import { type ColumnTest, foldText, listVariants, type SourceCollation, trimIgnoredSpaces } from '#connector';

/** A `LIKE` wildcard, or a set of characters of which any one matches. */
export type PatternToken = '%' | '_' | readonly string[];

export interface PatternSyntax {
  readonly anyText: string;
  readonly anyCharacter: string;
  readonly formatCharacters: (characters: readonly string[]) => string;
}

/** Keeps a compiled regular expression well below PCRE's limit of 64 KiB. */
const MAX_PATTERN_CHARACTERS = 4000;

/** For PCRE, ICU and PostgreSQL, where `.` must be set to match a line feed. */
export const REGEX_SYNTAX: PatternSyntax = {
  anyText: '.*',
  anyCharacter: '.',
  formatCharacters: (characters) =>
    characters.length > 1 ? `[${characters.join('')}]` : characters[0]!.replace(/[ -/:-@[-^`{-~]/, '\\$&'),
};

/** Lists the operands of `=`, `<>`, `IN` or `LIKE`. Returns undefined for any other test. */
export function listOperands(test: ColumnTest): readonly string[] | undefined {
  if (test.kind === 'compare') return test.operator === '=' || test.operator === '<>' ? [test.value] : undefined;
  return test.kind === 'in' ? test.values : test.kind === 'like' ? [test.pattern] : undefined;
}

export function isNegatedTest(test: ColumnTest): boolean {
  return test.kind === 'compare' ? test.operator === '<>' : test.isNegated;
}

/** Whether the source's native comparison matches every text that matches one of `operands` under `collation`. */
export function isFoundByIndex(operands: readonly string[], collation: SourceCollation): boolean {
  const { contractions } = collation.folding;
  return contractions.every((contraction) =>
    operands.every((operand) => !foldText(operand, collation).includes(foldText(contraction, collation))),
  );
}

export function splitLikePattern(pattern: string, toToken: (character: string) => PatternToken): PatternToken[] {
  return Array.from(pattern.matchAll(/\\?./gsu), ([part]) =>
    part === '%' || part === '_' ? part : toToken(part.replace(/^\\(?=.)/su, '')),
  );
}

/**
 * Returns one pattern for each operand of `test`. A text matches a pattern by code point if and only if it matches the
 * operand under `collation`. Except for `LIKE`, the caller must first trim the trailing spaces that the collation
 * ignores. Returns undefined if the patterns are too large, or contain a character that some sources reject.
 */
export function buildPatterns(test: ColumnTest, collation: SourceCollation): PatternToken[][] | undefined {
  const operands = listOperands(test);
  const allText = operands?.join('') ?? '';
  if (!operands || allText.length > MAX_PATTERN_CHARACTERS || /(?![\t\n\r])[\p{Control}\p{Surrogate}]/u.test(allText))
    return undefined;
  const toToken = (character: string): PatternToken => listVariants(character, collation);
  const patterns = operands.map((operand) =>
    test.kind === 'like'
      ? splitLikePattern(operand, toToken)
      : Array.from(trimIgnoredSpaces(operand, collation), toToken),
  );
  const characterCount = patterns.flat().reduce((sum, token) => sum + token.length, patterns.length);
  return characterCount <= MAX_PATTERN_CHARACTERS ? patterns : undefined;
}

export function formatPattern(tokens: readonly PatternToken[], syntax: PatternSyntax): string {
  return tokens
    .map((token) =>
      token === '%' ? syntax.anyText : token === '_' ? syntax.anyCharacter : syntax.formatCharacters(token),
    )
    .join('');
}

/**
 * Returns a regular expression that matches any of `patterns`. A `%` at either end removes that anchor, which reduces
 * backtracking.
 */
export function formatRegex(patterns: readonly (readonly PatternToken[])[], endAnchor: string): string {
  const formatAlternative = (tokens: readonly PatternToken[]): string => {
    const innerTokens = tokens.slice(Number(tokens[0] === '%'), tokens.at(-1) === '%' ? -1 : undefined);
    return `${tokens[0] === '%' ? '' : '^'}${formatPattern(innerTokens, REGEX_SYNTAX)}${tokens.at(-1) === '%' ? '' : endAnchor}`;
  };
  return patterns.map(formatAlternative).join('|');
}

/**
 * Whether a pattern has several inner `%`. Each multiplies the backtracking, and a server may report a mismatch when it
 * reaches PCRE's limit.
 */
export function hasCostlyBacktracking(patterns: readonly (readonly PatternToken[])[]): boolean {
  return patterns.some((tokens) => tokens.slice(1, -1).filter((token) => token === '%').length > 1);
}
