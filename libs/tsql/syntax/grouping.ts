import type { TokenCursor } from './cursor.ts';
import type { Expression } from './tree.ts';

type GroupingSets = Expression[][];

// The same limits as in SQL Server.
const MAX_GROUPING_SETS = 4096;
const MAX_SET_EXPRESSIONS = 32;

/** Parses the list after `GROUP BY`, and expands it into grouping sets. */
export function parseGroupBy(cursor: TokenCursor): GroupingSets {
  if (cursor.isAt('ALL'))
    cursor.throwUnsupportedFeature('GROUP BY ALL', 'Move the filter into the aggregates, with CASE.');
  const elements = cursor.parseList(() => parseGroupingElement(cursor));
  const suffix = cursor.acceptOneOf('WITH ROLLUP', 'WITH CUBE');
  if (suffix) return (suffix === 'WITH CUBE' ? expandCube : expandRollup)(cursor, elements.flat());
  return elements.every((sets) => sets.length === 1) ? [elements.flat(2)] : computeCrossProduct(cursor, elements);
}

function parseGroupingElement(cursor: TokenCursor): GroupingSets {
  const parseSetList = (parseItem: () => GroupingSets): GroupingSets =>
    cursor.parseNested(() => cursor.parseParenthesized(() => cursor.parseList(parseItem).flat()));
  const parseMember = (): GroupingSets =>
    isAtList(cursor) ? computeCrossProduct(cursor, parseElementList()) : parseGroupingElement(cursor);
  const parseElementList = (): GroupingSets[] =>
    cursor.parseNested(() => cursor.parseParenthesized(() => cursor.parseList(() => parseGroupingElement(cursor))));
  if (cursor.accept('(', ')')) return [[]];
  if (cursor.accept('GROUPING', 'SETS')) return validateSetLimits(cursor, parseSetList(parseMember));
  if (!cursor.isAt('ROLLUP', '(') && !cursor.isAt('CUBE', '(')) return [[cursor.parseExpression()]];
  return (cursor.next().key === 'CUBE' ? expandCube : expandRollup)(cursor, parseSetList(parseMember));
}

/**
 * Returns whether the next tokens are a parenthesized list such as `(a, b)`, and not an expression such as `(a + b) *
 * c`.
 */
function isAtList(cursor: TokenCursor): boolean {
  if (!cursor.isAt('(') || cursor.isAt('(', ')')) return false;
  let offset = 1;
  for (let depth = 1; depth > 0 && cursor.peek(offset).kind !== 'end'; offset++) {
    const { key } = cursor.peek(offset);
    depth += Number(key === '(') - Number(key === ')');
  }
  return [',', ')'].includes(cursor.peek(offset).key);
}

function expandRollup(cursor: TokenCursor, members: GroupingSets): GroupingSets {
  validateSetLimits(cursor, [members.flat()]);
  return [
    ...validateSetLimits(cursor, members).map((_, droppedCount) =>
      members.slice(0, members.length - droppedCount).flat(),
    ),
    [],
  ];
}

function expandCube(cursor: TokenCursor, members: GroupingSets): GroupingSets {
  return computeCrossProduct(
    cursor,
    members.map((member) => [member, []]),
  );
}

function computeCrossProduct(cursor: TokenCursor, factors: GroupingSets[]): GroupingSets {
  return factors.reduce((left, right) => {
    if (left.length * right.length > MAX_GROUPING_SETS) throwSetLimitExceeded(cursor);
    return validateSetLimits(
      cursor,
      left.flatMap((first) => right.map((second) => [...first, ...second])),
    );
  });
}

function validateSetLimits(cursor: TokenCursor, sets: GroupingSets): GroupingSets {
  return sets.length > MAX_GROUPING_SETS || sets.some((set) => set.length > MAX_SET_EXPRESSIONS)
    ? throwSetLimitExceeded(cursor)
    : sets;
}

function throwSetLimitExceeded(cursor: TokenCursor): never {
  const detail = `GROUP BY takes at most ${MAX_GROUPING_SETS} grouping sets, of ${MAX_SET_EXPRESSIONS} expressions.`;
  cursor.throwError('LIMIT_EXCEEDED', detail, 'List the sets you need with GROUPING SETS.');
}
