import { DEFAULT_LIMITS, type Limits, QUERY_DEPTH } from '../limits.ts';
import { type Position, SqlError } from '../errors.ts';
import { parseOrderBy, parseWindow } from './calls.ts';
import { TokenCursor } from './cursor.ts';
import { parseExpression, parsePrimary } from './expressions.ts';
import { parseGroupBy } from './grouping.ts';
import { type Token, tokenize } from './lexer.ts';
import { parsePrologue, skipEpilogue } from './script.ts';
import { parseSerialization } from './serialization.ts';
import { parseAlias, parseFrom, parseNames, skipHints } from './sources.ts';
import type { Body, Cte, Expression, Paging, Query, Select, SetOperation, Statement, Top } from './tree.ts';

const OTHER_STATEMENT = /^(INSERT|UPDATE|DELETE|MERGE|CREATE|ALTER|DROP|TRUNCATE|EXEC|EXECUTE|DECLARE|SET|USE|GRANT)$/;
const SINGLE_SELECT_HINT = 'Send one SELECT. Pass values as parameters, and write with a saga.';
const MAX_RECURSION_LIMIT = 32_767;

export interface ParameterUse {
  /** The name without its `@`. */
  readonly name: string;
  readonly position: Position;
}

/** Lists each `@name` in `sql`, except the variables that it declares and system functions such as `@@DATEFIRST`. */
export function listParameterUses(sql: string, limits: Limits = DEFAULT_LIMITS): ParameterUse[] {
  assertLengthWithinLimit(sql, limits);
  const tokens = tokenize(sql);
  const { assignments } = parsePrologue(createCursor(tokens, limits));
  const variableNames = new Set(assignments.map(({ name }) => name.text.toLowerCase()));
  return tokens
    .filter(
      ({ kind, value }) => kind === 'parameter' && !value.startsWith('@@') && !variableNames.has(value.toLowerCase()),
    )
    .map(({ value, position }) => ({ name: value.slice(1), position }));
}

function createCursor(tokens: readonly Token[], { maxDepth }: Limits): TokenCursor {
  return new TokenCursor(tokens, maxDepth, { parseQuery, parseExpression });
}

function assertLengthWithinLimit(sql: string, limits: Limits, virtualTable?: string): void {
  if (sql.length > limits.maxLength) {
    const detail = `The statement is longer than ${limits.maxLength} characters.`;
    const hint = 'Pass long values as parameters. The setting KIWI_MAX_SQL_LENGTH raises the limit.';
    throw new SqlError('LIMIT_EXCEEDED', detail, hint, {
      line: 1,
      column: 1,
      virtualTable,
    });
  }
}

/**
 * Parses a T-SQL script with one query. If `sql` defines a virtual table, `virtualTable` is its name, for error messages.
 */
export function parseStatement(sql: string, limits: Limits = DEFAULT_LIMITS, virtualTable?: string): Statement {
  assertLengthWithinLimit(sql, limits, virtualTable);
  const cursor = createCursor(tokenize(sql, virtualTable), limits);
  const statement = { ...parsePrologue(cursor), query: parseQuery(cursor), maxRecursion: parseQueryHints(cursor) };
  const isTerminated = skipEpilogue(cursor) || cursor.isAt('SELECT') || OTHER_STATEMENT.test(cursor.peek().key);
  if (cursor.peek().kind === 'end') return statement;
  return isTerminated
    ? cursor.throwUnsupportedFeature('A second statement', SINGLE_SELECT_HINT)
    : cursor.throwUnexpected('the end of the statement');
}

/** Parses `OPTION (…)` and returns `MAXRECURSION`, the only query hint that can change the result. */
function parseQueryHints(cursor: TokenCursor): number | undefined {
  let maxRecursion: number | undefined;
  if (!cursor.accept('OPTION')) return undefined;
  skipHints(cursor, () => {
    if (!cursor.accept('MAXRECURSION')) return false;
    maxRecursion = cursor.parseInteger();
    if (maxRecursion <= MAX_RECURSION_LIMIT) return true;
    return cursor.throwError('SQL_SYNTAX', `MAXRECURSION is at most ${MAX_RECURSION_LIMIT}.`, 'Use 0 for no limit.');
  });
  return maxRecursion;
}

function parseQuery(cursor: TokenCursor): Query {
  return cursor.parseNested(() => {
    const { position } = cursor;
    const ctes = cursor.accept('WITH') ? cursor.parseList(() => parseCte(cursor)) : [];
    const parseTerm = (): Body => (cursor.isAt('(') ? cursor.parseSubquery() : parseSelect(cursor));
    const body = parseSetOperations(cursor, ['UNION ALL', 'UNION', 'EXCEPT'], () =>
      parseSetOperations(cursor, ['INTERSECT'], parseTerm),
    );
    return {
      kind: 'query',
      position,
      ctes,
      body,
      ...parsePaging(cursor),
      serialization: parseSerialization(cursor),
    };
  }, QUERY_DEPTH);
}

function parseCte(cursor: TokenCursor): Cte {
  const name = cursor.parseName();
  const columnNames = cursor.isAt('(') ? parseNames(cursor) : undefined;
  cursor.expect('AS');
  return { name, columnNames, query: cursor.parseSubquery() };
}

/**
 * Parses a chain of set operations. Consecutive uses of one operator form one node, and add only one level of depth.
 */
function parseSetOperations(
  cursor: TokenCursor,
  operators: SetOperation['operator'][],
  parseOperand: () => Body,
): Body {
  let left = parseOperand();
  for (;;) {
    const { position } = cursor;
    const operator = cursor.acceptOneOf(...operators);
    if (!operator) return left;
    cursor.increaseDepth();
    const inputs = [left, parseOperand()];
    while (!(operator === 'UNION' && cursor.isAt('UNION', 'ALL')) && cursor.acceptOneOf(operator))
      inputs.push(parseOperand());
    left = { kind: 'set', position, operator, inputs };
  }
}

function parsePaging(cursor: TokenCursor): Paging {
  if (!cursor.isAt('ORDER')) return { orderBy: [] };
  const orderBy = parseOrderBy(cursor);
  const parseRowCount = (): Expression => {
    const count = cursor.parseExpression();
    return cursor.acceptOneOf('ROWS', 'ROW') ? count : cursor.throwUnexpected('ROWS');
  };
  if (!cursor.accept('OFFSET')) return { orderBy };
  const offset = parseRowCount();
  if (!cursor.acceptOneOf('FETCH NEXT', 'FETCH FIRST')) return { orderBy, offset };
  const fetch = parseRowCount();
  cursor.expect('ONLY');
  return { orderBy, offset, fetch };
}

function parseSelect(cursor: TokenCursor): Select {
  const { position, key } = cursor.peek();
  if (OTHER_STATEMENT.test(key)) cursor.throwUnsupportedFeature(key, SINGLE_SELECT_HINT);
  cursor.expect('SELECT');
  const isDistinct = cursor.acceptOneOf('DISTINCT', 'ALL') === 'DISTINCT';
  const top = cursor.accept('TOP') ? parseTop(cursor) : undefined;
  const items = cursor.parseList(() => parseSelectItem(cursor));
  if (cursor.isAt('INTO'))
    cursor.throwUnsupportedFeature('SELECT INTO', 'Queries only read. Save this one as a virtual table.');
  const from = cursor.accept('FROM') ? parseFrom(cursor) : undefined;
  const where = cursor.accept('WHERE') ? cursor.parseExpression() : undefined;
  const groupBy = cursor.accept('GROUP', 'BY') ? parseGroupBy(cursor) : undefined;
  const having = cursor.accept('HAVING') ? cursor.parseExpression() : undefined;
  const windows = cursor.accept('WINDOW') ? cursor.parseList(() => parseNamedWindow(cursor)) : [];
  return { kind: 'select', position, distinct: isDistinct, top, items, from, where, groupBy, having, windows };
}

function parseNamedWindow(cursor: TokenCursor): Select['windows'][number] {
  const name = cursor.parseName();
  cursor.expect('AS');
  return { name, window: parseWindow(cursor) };
}

function parseTop(cursor: TokenCursor): Top {
  if (!cursor.isAt('(') && !['number', 'parameter'].includes(cursor.peek().kind))
    cursor.throwUnexpected('a number of rows');
  return { count: parsePrimary(cursor), percent: cursor.accept('PERCENT'), withTies: cursor.accept('WITH', 'TIES') };
}

function parseSelectItem(cursor: TokenCursor): Select['items'][number] {
  if (cursor.peek(1).key === '=' && (cursor.isAtName() || cursor.isAtString())) {
    const alias = cursor.next().value;
    cursor.next();
    return { alias, expression: cursor.parseExpression() };
  }
  if (cursor.isAt('*')) return { expression: parsePrimary(cursor) };
  const expression = cursor.parseExpression();
  if (expression.kind === 'star') return { expression };
  if (cursor.isAtString(1)) cursor.accept('AS');
  return { expression, alias: cursor.isAtString() ? cursor.parseString() : parseAlias(cursor)?.text };
}
