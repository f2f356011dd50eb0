import { type Position, SqlError } from '../errors.ts';

export interface Token {
  readonly kind: 'word' | 'quoted' | 'string' | 'nstring' | 'number' | 'binary' | 'parameter' | 'symbol' | 'end';
  /** The text without its quotes and escapes. */
  readonly value: string;
  /** The text that the grammar matches: a word in upper case, or a symbol. Empty for other tokens. */
  readonly key: string;
  readonly position: Position;
}

const WHITESPACE_OR_COMMENT = /\s+|--[^\r\n]*/y;
const QUOTE_PATTERN = /[Nn]?'|["[]/y;
const COMMENT_MARK = /\/\*|\*\//g;
const TOKEN_PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['binary', /0x[\da-f]*/iy],
  ['number', /\$?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/iy],
  ['parameter', /@[\p{L}\p{N}_@#$]+/uy],
  ['word', /[\p{L}_#][\p{L}\p{M}\p{N}_@#$]*/uy],
  ['symbol', /<>|!=|<=|>=|!<|!>|<<|>>|\|\||[-+*/%&|^~=<>(),.;:{}]/y],
];

export function tokenize(text: string, virtualTable?: string): Token[] {
  const tokens: Token[] = [];
  let [offset, line, lineStart] = [0, 1, 0];
  const getPosition = (): Position => ({ line, column: offset - lineStart + 1, virtualTable });
  const matchPattern = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = offset;
    return pattern.exec(text)?.[0];
  };
  const advanceTo = (end: number): void => {
    for (; offset < end; offset++) if (text[offset] === '\n') [line, lineStart] = [line + 1, offset + 1];
  };
  const throwSyntaxError = (detail: string, hint: string): never => {
    throw new SqlError('SQL_SYNTAX', detail, hint, getPosition());
  };
  const pushToken = (kind: Token['kind'], value: string, end: number): void => {
    tokens.push({
      kind,
      value,
      key: kind === 'word' || kind === 'symbol' ? value.toUpperCase() : '',
      position: getPosition(),
    });
    advanceTo(end);
  };
  const readQuotedToken = (openingDelimiter: string): void => {
    const closingDelimiter = openingDelimiter === '[' ? ']' : openingDelimiter.slice(-1);
    const start = offset + openingDelimiter.length;
    let end = text.indexOf(closingDelimiter, start);
    while (end >= 0 && text[end + 1] === closingDelimiter) end = text.indexOf(closingDelimiter, end + 2);
    if (end < 0)
      throwSyntaxError(
        `This ${openingDelimiter} is never closed.`,
        `End it with ${closingDelimiter}, and double any ${closingDelimiter} inside.`,
      );
    const value = text.slice(start, end).replaceAll(closingDelimiter + closingDelimiter, closingDelimiter);
    if (closingDelimiter === "'") return pushToken(openingDelimiter === "'" ? 'string' : 'nstring', value, end + 1);
    if (value === '' || value.includes('\0'))
      throwSyntaxError('A name cannot be empty or contain a NUL.', "Write text in 'quotes'.");
    pushToken('quoted', value, end + 1);
  };
  const readUnquotedToken = (): void => {
    for (const [kind, pattern] of TOKEN_PATTERNS) {
      const value = matchPattern(pattern);
      if (value) return pushToken(kind, value, offset + value.length);
    }
    throwSyntaxError(
      `Unexpected character ${JSON.stringify(text[offset])}.`,
      "Write names in [brackets] and text in 'quotes'.",
    );
  };

  while (offset < text.length) {
    const [whitespace, quote] = [matchPattern(WHITESPACE_OR_COMMENT), matchPattern(QUOTE_PATTERN)];
    if (whitespace) advanceTo(offset + whitespace.length);
    else if (quote) readQuotedToken(quote);
    else if (!text.startsWith('/*', offset)) readUnquotedToken();
    else
      advanceTo(findCommentEnd(text, offset) ?? throwSyntaxError('This comment is never closed.', 'End it with */.'));
  }
  pushToken('end', '', offset);
  return tokens;
}

/** Returns the offset after the block comment at `start`, or undefined if it is not closed. Block comments nest. */
function findCommentEnd(text: string, start: number): number | undefined {
  COMMENT_MARK.lastIndex = start;
  let depth = 0;
  for (let mark = COMMENT_MARK.exec(text); mark; mark = COMMENT_MARK.exec(text)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return COMMENT_MARK.lastIndex;
  }
  return undefined;
}
