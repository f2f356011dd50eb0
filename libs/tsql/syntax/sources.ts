import { parseType } from './calls.ts';
import type { TokenCursor } from './cursor.ts';
import { parseColumnName } from './expressions.ts';
import type { AliasedNode, Expression, Join, JsonColumn, Name, Source } from './tree.ts';

const BARE_HINTS = ['NOLOCK', 'READUNCOMMITTED', 'READCOMMITTED', 'READPAST', 'UPDLOCK', 'ROWLOCK', 'TABLOCK'];
/** After `GO`, the keys that show that it is not an alias. The end of the text has the empty key. */
const BATCH_START = /^(?:|GO|SELECT|SET|DECLARE|USE)$/;
const JOIN_TYPES = { INNER: 'inner', LEFT: 'left', RIGHT: 'right', FULL: 'full' } as const;

export function parseFrom(cursor: TokenCursor): Source {
  return cursor.parseNested(() => {
    let left = parseJoinedTable(cursor);
    while (cursor.accept(',')) {
      cursor.increaseDepth();
      left = {
        kind: 'join',
        position: cursor.position,
        type: 'inner',
        lateral: false,
        left,
        right: parseJoinedTable(cursor),
      };
    }
    return left;
  }, 0);
}

function parseJoinedTable(cursor: TokenCursor): Source {
  return cursor.parseNested(() => {
    let source = parseTablePrimary(cursor);
    for (;;) {
      const extendedSource = parseJoin(cursor, source) ?? parsePivotOrUnpivot(cursor, source);
      if (!extendedSource) return source;
      cursor.increaseDepth();
      source = extendedSource;
    }
  });
}

function parseJoin(cursor: TokenCursor, left: Source): Join | undefined {
  const start = { kind: 'join', position: cursor.position, left } as const;
  const crossJoinKeyword = cursor.acceptOneOf('CROSS JOIN', 'CROSS APPLY', 'OUTER APPLY');
  if (crossJoinKeyword) {
    const type = crossJoinKeyword === 'OUTER APPLY' ? 'left' : 'inner';
    return { ...start, type, lateral: crossJoinKeyword !== 'CROSS JOIN', right: parseTablePrimary(cursor) };
  }
  const side = cursor.acceptOneOf('INNER', 'LEFT', 'RIGHT', 'FULL');
  if (!side && !cursor.isAt('JOIN')) return undefined;
  if (side !== 'INNER') cursor.accept('OUTER');
  cursor.acceptOneOf('LOOP', 'HASH', 'MERGE', 'REMOTE');
  cursor.expect('JOIN');
  // Joins may nest with no parentheses: a JOIN b JOIN c ON … ON ….
  const right = parseJoinedTable(cursor);
  cursor.expect('ON');
  return { ...start, type: JOIN_TYPES[side ?? 'INNER'], lateral: false, right, on: cursor.parseExpression() };
}

function parsePivotOrUnpivot(cursor: TokenCursor, input: Source): Source | undefined {
  const { position } = cursor;
  const keyword = cursor.acceptOneOf('PIVOT', 'UNPIVOT');
  if (!keyword) return undefined;
  const parseAfterKeyword = <T>(expectedKeyword: string, parseRule: () => T): T => {
    cursor.expect(expectedKeyword);
    return parseRule();
  };
  const clause = cursor.parseParenthesized(() => ({
    ...(keyword === 'PIVOT'
      ? {
          kind: 'pivot' as const,
          aggregate: cursor.parseExpression(),
          key: parseAfterKeyword('FOR', () => parseColumnName(cursor)),
        }
      : {
          kind: 'unpivot' as const,
          value: cursor.parseName(),
          key: parseAfterKeyword('FOR', () => cursor.parseName()),
        }),
    names: parseAfterKeyword('IN', () => parseNames(cursor)),
  }));
  return { position, input, ...clause, alias: parseAlias(cursor) };
}

function parseTablePrimary(cursor: TokenCursor): Source {
  const { position } = cursor;
  const parseRow = (): Expression[] =>
    cursor.parseParenthesized(() => cursor.parseList(() => cursor.parseExpression()));
  if (cursor.isAtSubquery())
    return { kind: 'derived', position, query: cursor.parseSubquery(), ...parseAliasAndColumns(cursor) };
  if (cursor.accept('(', 'VALUES')) {
    const rows = cursor.parseList(parseRow);
    cursor.expect(')');
    return { kind: 'values', position, rows, ...parseAliasAndColumns(cursor) };
  }
  if (cursor.isAt('(')) return cursor.parseParenthesized(() => parseJoinedTable(cursor));

  const parts = [cursor.parseName().text];
  while (cursor.accept('.')) parts.push(parts.length === 1 && cursor.isAt('.') ? 'dbo' : cursor.parseName().text);
  if (cursor.isAt('(') && !isAtBareHint(cursor)) {
    const name = parts.join('.').toUpperCase();
    const args = cursor.accept('(', ')') ? [] : parseRow();
    const schema = cursor.accept('WITH')
      ? cursor.parseParenthesized(() => cursor.parseList(() => parseJsonColumn(cursor)))
      : undefined;
    return { kind: 'function', position, name, args, schema, ...parseAliasAndColumns(cursor) };
  }
  const alias = parseAlias(cursor);
  if (cursor.isAt('TABLESAMPLE')) cursor.throwUnsupportedFeature('TABLESAMPLE', 'Use TOP n with ORDER BY NEWID().');
  if (cursor.accept('WITH') || isAtBareHint(cursor)) skipHints(cursor);
  return { kind: 'table', position, parts, alias };
}

function isAtBareHint(cursor: TokenCursor): boolean {
  return BARE_HINTS.some((hint) => cursor.isAt('(', hint));
}

/** Skips a parenthesized list of hints. `parseKnownHint` may consume a hint, and returns whether it did. */
export function skipHints(cursor: TokenCursor, parseKnownHint?: () => boolean): void {
  cursor.expect('(');
  for (let depth = 1; depth > 0;) {
    if (parseKnownHint?.()) continue;
    if (cursor.peek().kind === 'end') cursor.throwUnexpected(')');
    const { key } = cursor.next();
    depth += Number(key === '(') - Number(key === ')');
  }
}

function parseJsonColumn(cursor: TokenCursor): JsonColumn {
  const [name, type] = [cursor.parseName(), parseType(cursor)];
  const path = cursor.isAtString() ? cursor.parseString() : undefined;
  return { name, type, path, asJson: cursor.accept('AS', 'JSON') };
}

function parseAliasAndColumns(cursor: TokenCursor): Omit<AliasedNode, 'position'> {
  const alias = parseAlias(cursor);
  return { alias, columnNames: alias && cursor.isAt('(') ? parseNames(cursor) : undefined };
}

export function parseAlias(cursor: TokenCursor): Name | undefined {
  const startsClause =
    (cursor.isAt('WINDOW') && cursor.peek(2).key === 'AS') ||
    (cursor.isAt('LIMIT') && cursor.peek(1).kind === 'number') ||
    (cursor.isAtBatchSeparator() && BATCH_START.test(cursor.peekAfterBatchSeparator().key));
  return cursor.accept('AS') || (cursor.isAtName() && !startsClause) ? cursor.parseName() : undefined;
}

export function parseNames(cursor: TokenCursor): Name[] {
  return cursor.parseParenthesized(() => cursor.parseList(() => cursor.parseName()));
}
