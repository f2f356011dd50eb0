import type { Position } from '../errors.ts';
import { parseCall } from './calls.ts';
import type { TokenCursor } from './cursor.ts';
import { parseScalarSubquery } from './serialization.ts';
import type { Case, Expression } from './tree.ts';

const COMPARISON_OPERATORS = new Map(
  Object.entries({
    '=': '=',
    '<>': '<>',
    '!=': '<>',
    '<': '<',
    '<=': '<=',
    '>': '>',
    '>=': '>=',
    '!<': '>=',
    '!>': '<=',
  }),
);
// In T-SQL the bitwise operators bind as tightly as + and -.
const ADDITIVE_OPERATORS = new Set(['+', '-', '&', '|', '^', '<<', '>>', '||']);
const MULTIPLICATIVE_OPERATORS = new Set(['*', '/', '%']);

function createOperation(position: Position, operator: string, operands: readonly Expression[]): Expression {
  return { kind: 'operation', position, operator, operands };
}

/** Parses a value or a condition. The binder distinguishes the two. */
export function parseExpression(cursor: TokenCursor): Expression {
  return parseLogicalChain(cursor, 'OR', () => parseLogicalChain(cursor, 'AND', () => parseNegation(cursor)));
}

function parseLogicalChain(cursor: TokenCursor, operator: string, parseOperand: () => Expression): Expression {
  const firstOperand = parseOperand();
  const operands = [firstOperand];
  while (cursor.accept(operator)) operands.push(parseOperand());
  return operands.length === 1 ? firstOperand : createOperation(firstOperand.position, operator, operands);
}

function parseNegation(cursor: TokenCursor): Expression {
  const { position } = cursor;
  return cursor.accept('NOT')
    ? createOperation(position, 'NOT', [cursor.parseNested(() => parseNegation(cursor))])
    : parsePredicate(cursor);
}

function parsePredicate(cursor: TokenCursor): Expression {
  const left = parseAdditive(cursor);
  const { position } = cursor;
  const operator = COMPARISON_OPERATORS.get(cursor.peek().key);
  if (operator) {
    cursor.next();
    const quantifier = cursor.acceptOneOf('ANY', 'SOME', 'ALL');
    if (!quantifier) return createOperation(position, operator, [left, parseAdditive(cursor)]);
    return {
      kind: quantifier === 'ALL' ? 'all' : 'any',
      position,
      operator,
      operand: left,
      query: cursor.parseSubquery(),
    };
  }
  const hasIsKeyword = cursor.accept('IS');
  const isNegated = cursor.accept('NOT');
  const test = hasIsKeyword ? parseIsPredicate(cursor, position, left) : parseKeywordPredicate(cursor, position, left);
  if (test) return isNegated ? createOperation(position, 'NOT', [test]) : test;
  return isNegated ? cursor.throwUnexpected('IN, LIKE or BETWEEN') : left;
}

function parseIsPredicate(cursor: TokenCursor, position: Position, left: Expression): Expression {
  if (cursor.accept('DISTINCT', 'FROM'))
    return createOperation(position, 'IS DISTINCT FROM', [left, parseAdditive(cursor)]);
  cursor.expect('NULL');
  return createOperation(position, 'IS NULL', [left]);
}

function parseKeywordPredicate(cursor: TokenCursor, position: Position, left: Expression): Expression | undefined {
  if (cursor.accept('LIKE')) {
    return createOperation(position, 'LIKE', [
      left,
      parseAdditive(cursor),
      ...(cursor.accept('ESCAPE') ? [parseAdditive(cursor)] : []),
    ]);
  }
  if (cursor.accept('BETWEEN')) {
    const lowerBound = parseAdditive(cursor);
    cursor.expect('AND');
    return createOperation(position, 'BETWEEN', [left, lowerBound, parseAdditive(cursor)]);
  }
  if (!cursor.accept('IN')) return undefined;
  if (cursor.isAtSubquery())
    return { kind: 'any', position, operator: '=', operand: left, query: cursor.parseSubquery() };
  return createOperation(position, 'IN', [
    left,
    ...cursor.parseParenthesized(() => cursor.parseList(() => parseAdditive(cursor))),
  ]);
}

function parseAdditive(cursor: TokenCursor): Expression {
  return cursor.parseNested(() => parseBinaryChain(cursor, ADDITIVE_OPERATORS, parseMultiplicative));
}

function parseMultiplicative(cursor: TokenCursor): Expression {
  return cursor.parseNested(() => parseBinaryChain(cursor, MULTIPLICATIVE_OPERATORS, parseUnary), 0);
}

function parseBinaryChain(
  cursor: TokenCursor,
  operators: ReadonlySet<string>,
  parseOperand: (cursor: TokenCursor) => Expression,
): Expression {
  let left = parseOperand(cursor);
  while (operators.has(cursor.peek().key)) {
    cursor.increaseDepth();
    const { position, key } = cursor.next();
    left = createOperation(position, key, [left, parseOperand(cursor)]);
  }
  return left;
}

function parseUnary(cursor: TokenCursor): Expression {
  const { position } = cursor;
  const sign = cursor.acceptOneOf('-', '+', '~');
  // A sign binds less tightly than * and /, so 8 / -2 * 2 is 8 / -(2 * 2).
  if (sign)
    return createOperation(position, `unary ${sign}`, [
      cursor.parseNested(() => (sign === '~' ? parseUnary : parseMultiplicative)(cursor)),
    ]);
  let operand = parsePrimary(cursor);
  for (;;) {
    const { position } = cursor;
    if (cursor.accept('COLLATE')) operand = { kind: 'collate', position, operand, collation: cursor.parseName().text };
    else if (cursor.accept('AT', 'TIME', 'ZONE'))
      operand = createOperation(position, 'AT TIME ZONE', [operand, parsePrimary(cursor)]);
    else return operand;
    cursor.increaseDepth();
  }
}

export function parsePrimary(cursor: TokenCursor): Expression {
  const { kind, key, position } = cursor.peek();
  if (kind === 'number' || kind === 'string' || kind === 'nstring' || kind === 'binary' || kind === 'parameter') {
    return { kind, position, text: cursor.next().value };
  }
  if (cursor.accept('NULL')) return { kind: 'null', position, text: key };
  if (cursor.accept('CASE')) return parseCase(cursor, position);
  if (cursor.accept('EXISTS')) return { kind: 'exists', position, query: cursor.parseSubquery() };
  if (cursor.isAtSubquery()) return parseScalarSubquery(cursor);
  if (cursor.accept('{')) return parseOdbcDate(cursor, position);
  if (key === '(') return cursor.parseParenthesized(() => parseExpression(cursor));
  if (cursor.acceptOneOf('CURRENT_TIMESTAMP', 'CURRENT_DATE')) {
    return { kind: 'call', position, name: key, args: [], modifiers: [] };
  }
  const isFunctionName = cursor.isAtName() || key === 'LEFT' || key === 'RIGHT';
  if (isFunctionName && cursor.peek(1).key === '(') return parseCall(cursor);
  if (!cursor.isAtName() && key !== '*') cursor.throwUnexpected('a value');
  return parseColumnName(cursor);
}

/** Parses the ODBC escape `{d '2024-02-29'}` or `{ts '2024-02-29 12:00:00'}`, which reporting tools generate. */
function parseOdbcDate(cursor: TokenCursor, position: Position): Expression {
  if (!cursor.acceptOneOf('D', 'TS'))
    cursor.throwUnsupportedFeature('This ODBC escape', "Use T-SQL's own functions, or CAST.");
  const operand = { kind: 'string', position, text: cursor.parseString() } as const;
  cursor.expect('}');
  return { kind: 'cast', position, name: 'CAST', operand, type: { position, name: 'datetime', sizes: [] } };
}

export function parseColumnName(cursor: TokenCursor): Expression {
  const { position } = cursor;
  const parts: string[] = [];
  do {
    if (cursor.accept('*')) return { kind: 'star', position, parts };
    parts.push(parts.length > 0 && cursor.peek().kind === 'word' ? cursor.next().value : cursor.parseName().text);
  } while (cursor.accept('.'));
  if (parts.length > 1 && cursor.isAt('(')) {
    cursor.throwUnsupportedFeature('A user-defined function or a method', 'Use the built-in functions.');
  }
  return { kind: 'name', position, parts };
}

function parseCase(cursor: TokenCursor, position: Position): Case {
  const operand = cursor.isAt('WHEN') ? undefined : parseAdditive(cursor);
  const branches = [];
  do {
    cursor.expect('WHEN');
    const when = parseExpression(cursor);
    cursor.expect('THEN');
    branches.push({ when, result: parseAdditive(cursor) });
  } while (cursor.isAt('WHEN'));
  const elseResult = cursor.accept('ELSE') ? parseAdditive(cursor) : undefined;
  cursor.expect('END');
  return { kind: 'case', position, operand, branches, elseResult };
}
