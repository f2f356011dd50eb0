import type { TokenCursor } from './cursor.ts';
import type { Call, Cast, Expression, Frame, Ordering, TypeName, Window } from './tree.ts';

type Arguments = Pick<Call, 'args' | 'modifiers' | 'withinGroup'>;

export function parseCall(cursor: TokenCursor): Call | Cast {
  const { position, value } = cursor.next();
  const name = value.toUpperCase();
  if (/^(TRY_)?(CAST|CONVERT|PARSE)$/.test(name)) {
    return { kind: 'cast', position, name, ...cursor.parseParenthesized(() => parseCastArguments(cursor, name)) };
  }
  const callParts = cursor.parseParenthesized(() =>
    name === 'TRIM' ? parseTrimArguments(cursor) : parseCallArguments(cursor, name),
  );
  const modifiers = [...callParts.modifiers, ...toOptionalList(cursor.acceptOneOf('IGNORE NULLS', 'RESPECT NULLS'))];
  const withinGroup = cursor.accept('WITHIN', 'GROUP')
    ? cursor.parseParenthesized(() => parseOrderBy(cursor))
    : callParts.withinGroup;
  const call: Call = { kind: 'call', position, name, args: callParts.args, modifiers, withinGroup };
  if (!cursor.accept('OVER')) return call;
  return {
    ...call,
    over: cursor.isAt('(') ? parseWindow(cursor) : { base: cursor.parseName(), partitionBy: [], orderBy: [] },
  };
}

function toOptionalList<T>(item: T | undefined): T[] {
  return item === undefined ? [] : [item];
}

function parseCastArguments(cursor: TokenCursor, name: string): Pick<Cast, 'operand' | 'type' | 'style'> {
  if (name.endsWith('CONVERT')) {
    const type = parseType(cursor);
    cursor.expect(',');
    return {
      type,
      operand: cursor.parseExpression(),
      style: cursor.accept(',') ? cursor.parseExpression() : undefined,
    };
  }
  const operand = cursor.parseExpression();
  cursor.expect('AS');
  const type = parseType(cursor);
  return {
    operand,
    type,
    style: name.endsWith('PARSE') && cursor.accept('USING') ? cursor.parseExpression() : undefined,
  };
}

function parseTrimArguments(cursor: TokenCursor): Arguments {
  const modifiers = toOptionalList(cursor.acceptOneOf('LEADING', 'TRAILING', 'BOTH'));
  if (cursor.accept('FROM')) return { modifiers, args: [cursor.parseExpression()] };
  const firstArgument = cursor.parseExpression();
  return { modifiers, args: cursor.accept('FROM') ? [cursor.parseExpression(), firstArgument] : [firstArgument] };
}

function parseCallArguments(cursor: TokenCursor, name: string): Arguments {
  const isDistinct = cursor.acceptOneOf('DISTINCT', 'ALL') === 'DISTINCT';
  const parseArgument = (): Expression[] => {
    const firstArgument = cursor.parseExpression();
    if (!name.startsWith('JSON_OBJECT')) return [firstArgument];
    cursor.expect(':');
    return [firstArgument, cursor.parseExpression()];
  };
  const args = cursor.isAt(')') ? [] : cursor.parseList(parseArgument).flat();
  const withinGroup = name === 'JSON_ARRAYAGG' && cursor.isAt('ORDER') ? parseOrderBy(cursor) : undefined;
  const onNull = toOptionalList(cursor.acceptOneOf('NULL ON NULL', 'ABSENT ON NULL'));
  return { args, withinGroup, modifiers: isDistinct ? ['DISTINCT', ...onNull] : onNull };
}

export function parseType(cursor: TokenCursor): TypeName {
  const { position } = cursor;
  const phrase = cursor.acceptOneOf('DOUBLE PRECISION', 'CHARACTER VARYING', 'CHAR VARYING');
  const name = (phrase ?? cursor.parseName().text).toLowerCase();
  const parseSize = (): number | 'MAX' => cursor.acceptOneOf('MAX') ?? cursor.parseInteger();
  return {
    position,
    name,
    sizes: cursor.isAt('(') ? cursor.parseParenthesized(() => cursor.parseList(parseSize)) : [],
  };
}

export function parseOrderBy(cursor: TokenCursor): Ordering[] {
  cursor.expect('ORDER', 'BY');
  return cursor.parseList(() => ({
    expression: cursor.parseExpression(),
    descending: cursor.acceptOneOf('ASC', 'DESC') === 'DESC',
  }));
}

export function parseWindow(cursor: TokenCursor): Window {
  return cursor.parseParenthesized(() => {
    const isNamed = cursor.isAtName() && !['PARTITION', 'ROWS', 'RANGE'].includes(cursor.peek().key);
    return {
      base: isNamed ? cursor.parseName() : undefined,
      partitionBy: cursor.accept('PARTITION', 'BY') ? cursor.parseList(() => cursor.parseExpression()) : [],
      orderBy: cursor.isAt('ORDER') ? parseOrderBy(cursor) : [],
      frame: parseFrame(cursor),
    };
  });
}

function parseFrame(cursor: TokenCursor): Frame | undefined {
  const unit = cursor.acceptOneOf('ROWS', 'RANGE');
  if (!unit) return undefined;
  const parseBound = (): number => {
    if (cursor.accept('CURRENT', 'ROW')) return 0;
    if (unit === 'RANGE' && !cursor.isAt('UNBOUNDED')) {
      cursor.throwUnsupportedFeature('RANGE with a distance', 'Use ROWS, or RANGE with UNBOUNDED and CURRENT ROW.');
    }
    const distance = cursor.accept('UNBOUNDED') ? Infinity : cursor.parseInteger();
    const side = cursor.acceptOneOf('PRECEDING', 'FOLLOWING') ?? cursor.throwUnexpected('PRECEDING or FOLLOWING');
    return side === 'PRECEDING' ? -distance : distance;
  };
  const hasBetween = cursor.accept('BETWEEN');
  const start = parseBound();
  if (hasBetween) cursor.expect('AND');
  const end = hasBetween ? parseBound() : 0;
  if (Math.sign(start) > Math.sign(end) || start === Infinity || end === -Infinity) {
    cursor.throwError('SQL_SYNTAX', 'This window frame ends before it starts.', 'Write the earlier bound first.');
  }
  return { unit, start, end };
}
