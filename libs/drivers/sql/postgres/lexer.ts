import { listParameterNames, type ParsedStatement, StatementBuilder } from '../statement-builder.ts';

export interface UserStatement extends ParsedStatement {
  /** Whether the statement contains a parameter such as `$1`. */
  readonly hasPositionalParameter: boolean;
  /** The content of the first dollar-quoted string, which is the body of a DO block. */
  readonly dollarQuotedText?: string;
}

const LETTER = String.raw`A-Za-z_\u0080-\uffff`;
const TOKEN_PATTERN = new RegExp(
  [
    String.raw`--[^\n\r]*|/\*|[eE]?'|"`,
    String.raw`\$(?:[${LETTER}][${LETTER}\d]*)?\$|\$\d`,
    // Operators that end in @. In `a<@b` the @ starts a parameter, unless the text after it can only be an expression.
    String.raw`@@|@-@|\^@|<@(?=@|[${LETTER}][${LETTER}\d]*[(['.])`,
    String.raw`@[${LETTER}][${LETTER}\d]*|[${LETTER}][${LETTER}\d$]*|[();]`,
  ].join('|'),
  'g',
);
const QUOTE_PATTERN = /^(?:e?'|")$/i;

/** Splits SQL into statements. `backslashEscapes` is for a server with `standard_conforming_strings` off. */
export function splitStatements(sql: string, backslashEscapes = false): UserStatement[] {
  const statements: UserStatement[] = [];
  const builder = new StatementBuilder(sql);
  let [depth, previousToken, hasPositionalParameter] = [0, '', false];
  let dollarQuotedText: string | undefined;
  const endStatement = (offset: number): void => {
    const statement = builder.endStatement(offset);
    if (previousToken !== '') statements.push({ ...statement, hasPositionalParameter, dollarQuotedText });
    [depth, previousToken, hasPositionalParameter, dollarQuotedText] = [0, '', false, undefined];
  };
  const tokens = new RegExp(TOKEN_PATTERN);
  for (let match = tokens.exec(sql); match; match = tokens.exec(sql)) {
    const token = match[0].toLowerCase();
    if (token === '/*') tokens.lastIndex = findCommentEnd(sql, tokens.lastIndex);
    if (token === '/*' || token.startsWith('--')) continue;
    if (token === ';' && depth <= 0) {
      endStatement(match.index);
      continue;
    }
    if (QUOTE_PATTERN.test(token)) {
      tokens.lastIndex = findQuoteEnd(sql, tokens.lastIndex, token, backslashEscapes);
    } else if (/^\$\d/.test(token)) {
      hasPositionalParameter = true;
    } else if (token.startsWith('$')) {
      const end = findDollarQuoteEnd(sql, tokens.lastIndex, match[0]);
      dollarQuotedText ??= sql.slice(tokens.lastIndex, end - token.length);
      tokens.lastIndex = end;
    } else if (/^@[^@-]/.test(token)) {
      builder.addParameter(match.index, tokens.lastIndex);
    } else {
      builder.addToken(token);
      // The body of a routine may contain statements, between BEGIN ATOMIC and END.
      const isCreate = builder.leadingTokens[0] === 'create';
      if (token === '(' || (isCreate && (token === 'case' || `${previousToken} ${token}` === 'begin atomic'))) depth++;
      if (token === ')' || (isCreate && token === 'end')) depth--;
    }
    previousToken = token;
  }
  endStatement(sql.length);
  return statements;
}

export function listSqlParameters(sql: string): string[] {
  return listParameterNames(splitStatements(sql));
}

/** Returns `sql` with comments replaced by spaces, and quoted text by apostrophes, at the same offsets. */
export function maskSql(sql: string, backslashEscapes: boolean): string {
  const tokens = new RegExp(TOKEN_PATTERN);
  let maskedSql = '';
  for (let match = tokens.exec(sql); match; match = tokens.exec(sql)) {
    const token = match[0];
    const isComment = token === '/*' || token.startsWith('--');
    if (token === '/*') tokens.lastIndex = findCommentEnd(sql, tokens.lastIndex);
    else if (QUOTE_PATTERN.test(token)) tokens.lastIndex = findQuoteEnd(sql, tokens.lastIndex, token, backslashEscapes);
    else if (/^\$\D/.test(token)) tokens.lastIndex = findDollarQuoteEnd(sql, tokens.lastIndex, token);
    else if (!isComment) continue;
    maskedSql += sql.slice(maskedSql.length, match.index);
    maskedSql += (isComment ? ' ' : "'").repeat(tokens.lastIndex - match.index);
  }
  return maskedSql + sql.slice(maskedSql.length);
}

function findDollarQuoteEnd(sql: string, start: number, tag: string): number {
  const index = sql.indexOf(tag, start);
  return index < 0 ? sql.length : index + tag.length;
}

/** Returns the offset after the closing quote. `opener` is `"`, `'` or `E'`. */
function findQuoteEnd(sql: string, start: number, opener: string, backslashEscapes: boolean): number {
  const quote = opener.at(-1);
  const hasEscapes = opener.length > 1 || (quote === "'" && backslashEscapes);
  for (let offset = start; offset < sql.length; offset++) {
    if (sql[offset] === '\\' && hasEscapes) offset++;
    else if (sql[offset] === quote && sql[++offset] !== quote) return offset;
  }
  return sql.length;
}

/** Returns the offset after the end of a block comment, allowing for nested comments. */
function findCommentEnd(sql: string, start: number): number {
  const delimiters = /\/\*|\*\//g;
  delimiters.lastIndex = start;
  for (let depth = 1; depth > 0;) {
    const delimiter = delimiters.exec(sql);
    if (!delimiter) return sql.length;
    depth += delimiter[0] === '/*' ? 1 : -1;
  }
  return delimiters.lastIndex;
}
