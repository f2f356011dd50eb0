import type { ErrorCode } from '#errors';
import { NESTING_HINT } from '../limits.ts';
import { type Position, SqlError } from '../errors.ts';
import type { Token } from './lexer.ts';
import type { Expression, Name, Query } from './tree.ts';

const RESERVED_WORDS = new Set(
  `ALL ALTER AND ANY AS ASC BEGIN BETWEEN BY CASE COLLATE COMMIT CREATE CROSS CURRENT_DATE CURRENT_TIMESTAMP DECLARE
  DELETE DESC DISTINCT DROP ELSE END ESCAPE EXCEPT EXEC EXECUTE EXISTS FETCH FOR FROM FULL GRANT GROUP HAVING IN INNER
  INSERT INTERSECT INTO IS JOIN LEFT LIKE MERGE NOT NULL ON OPTION OR ORDER OUTER OVER PERCENT PIVOT RIGHT ROLLBACK
  SELECT SET SHUTDOWN SOME TABLESAMPLE THEN TOP TRUNCATE UNION UNPIVOT UPDATE VALUES WHEN WHERE WITH`.split(/\s+/),
);
const QUERY_FOLLOW_SET = new Set(['UNION', 'EXCEPT', 'INTERSECT', 'ORDER', ')']);
const HINT_FOR_WORD = new Map([
  ['LIMIT', 'Use SELECT TOP n, or ORDER BY … OFFSET … FETCH.'],
  ['USING', 'Write the condition with ON.'],
  ['NULLS', 'NULLs sort first. To move them, sort by CASE WHEN x IS NULL THEN 1 ELSE 0 END.'],
  ['ILIKE', 'Use COLLATE Latin1_General_CI_AS with LIKE.'],
  [':', 'Use CAST(x AS type) to convert, and @name for a parameter.'],
]);

/** The mutually recursive grammar rules. They are injected to avoid circular imports between their modules. */
interface Grammar {
  readonly parseQuery: (cursor: TokenCursor) => Query;
  readonly parseExpression: (cursor: TokenCursor) => Expression;
}

/** The parser's position in the token list. It never backtracks, so parsing takes linear time. */
export class TokenCursor {
  private index = 0;
  private depth = 0;
  private readonly queryOpeners: ReadonlySet<number>;

  constructor(
    private readonly tokens: readonly Token[],
    private readonly maxDepth: number,
    private readonly grammar: Grammar,
  ) {
    this.queryOpeners = findQueryOpeners(tokens);
  }

  get position(): Position {
    return this.peek().position;
  }

  peek(offset = 0): Token {
    return this.tokens[Math.min(this.index + offset, this.tokens.length - 1)]!;
  }

  next(): Token {
    const token = this.peek();
    this.index++;
    return token;
  }

  isAt(...keys: string[]): boolean {
    return keys.every((key, offset) => this.peek(offset).key === key);
  }

  isAtName(): boolean {
    const { kind, key } = this.peek();
    return kind === 'quoted' || (kind === 'word' && !RESERVED_WORDS.has(key));
  }

  isAtString(offset = 0): boolean {
    return this.peek(offset).kind.endsWith('string');
  }

  /** Whether the next token is `GO`, alone on its line except for a count. */
  isAtBatchSeparator(): boolean {
    if (!this.isAt('GO')) return false;
    const { line } = this.position;
    const nextToken = this.peekAfterBatchSeparator();
    const startsLine = this.index === 0 || this.peek(-1).position.line < line;
    return startsLine && (nextToken.kind === 'end' || nextToken.position.line > line);
  }

  peekAfterBatchSeparator(): Token {
    return this.peek(this.peek(1).kind === 'number' ? 2 : 1);
  }

  isAtSubquery(): boolean {
    return this.queryOpeners.has(this.index);
  }

  /** Consumes the next tokens if they match `keys`, and returns whether they did. */
  accept(...keys: string[]): boolean {
    const isMatch = this.isAt(...keys);
    if (isMatch) this.index += keys.length;
    return isMatch;
  }

  /** Consumes and returns the first of `phrases` that matches the next tokens. */
  acceptOneOf<T extends string>(...phrases: T[]): T | undefined {
    return phrases.find((phrase) => this.accept(...phrase.split(' ')));
  }

  expect(...keys: string[]): void {
    for (const key of keys) if (!this.accept(key)) this.throwUnexpected(key);
  }

  parseName(): Name {
    if (!this.isAtName()) this.throwUnexpected('a name');
    const { value, position } = this.next();
    return { text: value, position };
  }

  parseInteger(): number {
    const { kind, value } = this.peek();
    if (kind !== 'number' || !/^\d{1,10}$/.test(value)) this.throwUnexpected('an integer');
    return Number(this.next().value);
  }

  parseString(): string {
    return this.isAtString() ? this.next().value : this.throwUnexpected('text in quotes');
  }

  parseExpression(): Expression {
    return this.grammar.parseExpression(this);
  }

  parseSubquery(): Query {
    return this.parseParenthesized(() => this.grammar.parseQuery(this));
  }

  parseList<T>(parseItem: () => T): T[] {
    const items = [parseItem()];
    while (this.accept(',')) items.push(parseItem());
    return items;
  }

  parseParenthesized<T>(parseContent: () => T): T {
    this.expect('(');
    const result = parseContent();
    this.expect(')');
    return result;
  }

  /**
   * Runs `parseRule` at a depth increased by `levels`, then restores the depth, including any `increaseDepth` calls in
   * `parseRule`.
   */
  parseNested<T>(parseRule: () => T, levels = 1): T {
    const before = this.depth;
    this.increaseDepth(levels);
    const result = parseRule();
    this.depth = before;
    return result;
  }

  increaseDepth(levels = 1): void {
    this.depth += levels;
    if (this.depth <= this.maxDepth) return;
    this.throwError('LIMIT_EXCEEDED', `The statement is nested more than ${this.maxDepth} levels deep.`, NESTING_HINT);
  }

  throwUnexpected(expected: string): never {
    const { kind, key, value } = this.peek();
    const actual = kind === 'end' ? 'the end of the statement' : `"${value.slice(0, 40)}"`;
    const defaultHint = RESERVED_WORDS.has(key)
      ? `Look for a missing or extra item before it. As a name, it is written [${value}].`
      : 'Look for a missing comma, operator or parenthesis before it.';
    this.throwError('SQL_SYNTAX', `Expected ${expected}, but found ${actual}.`, HINT_FOR_WORD.get(key) ?? defaultHint);
  }

  throwUnsupportedFeature(feature: string, hint: string): never {
    this.throwError('UNSUPPORTED', `${feature} is not supported.`, hint);
  }

  throwError(code: ErrorCode, detail: string, hint: string): never {
    throw new SqlError(code, detail, hint, this.position);
  }
}

/**
 * Returns the indexes of the `(` tokens that open a query. The outer parenthesis of `((SELECT 1) UNION …)` opens one;
 * that of `((SELECT 1) + 1)` does not.
 */
function findQueryOpeners(tokens: readonly Token[]): Set<number> {
  const openers = new Set<number>();
  const openIndexes: number[] = [];
  tokens.forEach(({ key }, index) => {
    const nextKey = tokens[index + 1]?.key ?? '';
    if (key === '(') {
      openIndexes.push(index);
      if (nextKey === 'SELECT' || nextKey === 'WITH') openers.add(index);
    } else if (key === ')') {
      const start = openIndexes.pop() ?? -1;
      if (openers.has(start) && openIndexes.at(-1) === start - 1 && QUERY_FOLLOW_SET.has(nextKey))
        openers.add(start - 1);
    }
  });
  return openers;
}
