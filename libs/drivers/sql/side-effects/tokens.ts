/** A token of a trigger's SQL. A parenthesized part is one `group` token, so a list of tokens has one nesting level. */
export interface Token {
  readonly kind: 'word' | 'quotedName' | 'string' | 'number' | 'symbol' | 'group';
  /** In lower case for a `word`, and without quotes for a `quotedName` or a `string`. */
  readonly text: string;
  readonly children?: readonly Token[];
}

const STANDARD_STRING = String.raw`'(?:[^']|'')*'`;
const ESCAPED_STRING = String.raw`'(?:[^'\\]|''|\\[^])*'`;
const STANDARD_PATTERN = buildPattern('--', `[eE]${ESCAPED_STRING}|[nN]?${STANDARD_STRING}`);
const MYSQL_PATTERN = buildPattern(String.raw`(?:--\s|#)`, ESCAPED_STRING);

function buildPattern(lineCommentStart: string, stringLiteral: string): RegExp {
  const alternatives = [
    String.raw`${lineCommentStart}[^\n]*|/\*[^]*?\*/`,
    String.raw`(?<string>${stringLiteral}|(?<tag>\$(?:[a-zA-Z_]\w*)?\$)[^]*?\k<tag>)`,
    '(?<quotedName>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\\[[^\\]]*\\])',
    String.raw`(?<number>\d+(?:\.\d+)?)`,
    String.raw`(?<word>[\p{L}_@#$][\p{L}\d_@#$]*)`,
    String.raw`(?<symbol>:=|::|[<>!+\-]=|<>|=>|\S)`,
  ];
  return new RegExp(alternatives.join('|'), 'gu');
}

export function tokenizeSql(sql: string, hasBackslashEscapes: boolean): Token[] {
  const stack: Token[][] = [[]];
  for (const { groups } of sql.matchAll(hasBackslashEscapes ? MYSQL_PATTERN : STANDARD_PATTERN)) {
    const { string, quotedName, number, word, symbol } = groups!;
    const tokens = stack.at(-1)!;
    if (symbol === '(') {
      const children: Token[] = [];
      tokens.push({ kind: 'group', text: '', children });
      stack.push(children);
    } else if (symbol === ')' && stack.length > 1) stack.pop();
    else if (symbol) tokens.push({ kind: 'symbol', text: symbol });
    else if (word) tokens.push({ kind: 'word', text: word.toLowerCase() });
    else if (number) tokens.push({ kind: 'number', text: number });
    else if (quotedName) tokens.push({ kind: 'quotedName', text: removeQuotes(quotedName) });
    else if (string) tokens.push({ kind: 'string', text: removeQuotes(string.replace(/^[en]/i, '')) });
  }
  return stack[0]!;
}

function removeQuotes(text: string): string {
  const quote = text.at(-1)!;
  return text.slice(1, -1).replaceAll(quote + quote, quote);
}

/** Whether `token` is one of these keywords or symbols. */
export function isKeyword(token: Token | undefined, ...texts: string[]): boolean {
  return (token?.kind === 'word' || token?.kind === 'symbol') && texts.includes(token.text);
}

export function isIdentifier(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'quotedName';
}

/** Returns the index of the first of `keywords` outside CASE expressions, or the number of tokens if there is none. */
export function findKeyword(tokens: readonly Token[], keywords: readonly string[], startIndex = 0): number {
  let caseDepth = 0;
  for (let index = startIndex; index < tokens.length; index++) {
    const token = tokens[index];
    if (isKeyword(token, ';')) caseDepth = 0;
    if (isKeyword(token, 'case')) caseDepth++;
    else if (caseDepth > 0) caseDepth -= isKeyword(token, 'end') ? 1 : 0;
    else if (isKeyword(token, ...keywords) && !isKeyword(tokens[index - 1], '.')) return index;
  }
  return tokens.length;
}

export function splitTokens(tokens: readonly Token[], separator: string): Token[][] {
  const parts: Token[][] = [];
  for (let startIndex = 0; startIndex <= tokens.length;) {
    const endIndex = findKeyword(tokens, [separator], startIndex);
    parts.push(tokens.slice(startIndex, endIndex));
    startIndex = endIndex + 1;
  }
  return parts;
}

/** Reads the dotted name that starts at `startIndex`. `parts` is empty if there is none. */
export function readName(tokens: readonly Token[], startIndex = 0): { parts: string[]; endIndex: number } {
  const parts: string[] = [];
  let endIndex = startIndex;
  while (isIdentifier(tokens[endIndex])) {
    parts.push(tokens[endIndex++]!.text);
    if (!isKeyword(tokens[endIndex], '.')) break;
    endIndex++;
  }
  return { parts, endIndex };
}

/** Returns the parts of the dotted name that `tokens` consist of, in lower case. */
export function parseName(tokens: readonly Token[]): string[] | undefined {
  const { parts, endIndex } = readName(tokens);
  return parts.length > 0 && endIndex === tokens.length ? parts.map((part) => part.toLowerCase()) : undefined;
}

/** Yields `tokens` and then the content of each group in them, at any depth. */
export function* listNestingLevels(tokens: readonly Token[]): Generator<readonly Token[]> {
  yield tokens;
  for (const { children } of tokens) if (children) yield* listNestingLevels(children);
}
