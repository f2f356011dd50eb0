import type { TokenCursor } from './cursor.ts';
import type { Expression, Serialization } from './tree.ts';

/** Matches the XPath expressions that select all the text, such as `.` and `(./text())[1]`. */
const FULL_TEXT_XPATH = /^\(?(\.|(\.?\/)?text\(\))\)?(\[1\])?$/;
const TEXT_TYPE = /^(n?varchar)\((max|\d+)\)$/;

export function parseSerialization(cursor: TokenCursor): Serialization | undefined {
  if (cursor.accept('FOR', 'JSON', 'PATH')) return parseJsonOptions(cursor);
  if (!cursor.isAt('FOR')) return undefined;
  if (!cursor.isAt('FOR', 'XML', 'PATH', '(') || cursor.peek(4).value !== '')
    cursor.throwUnsupportedFeature(
      `This form of FOR ${cursor.peek(1).key}`,
      "Use FOR JSON PATH, or FOR XML PATH('') to join text.",
    );
  cursor.expect('FOR', 'XML', 'PATH');
  cursor.parseParenthesized(() => cursor.parseString());
  cursor.accept(',', 'TYPE');
  return { kind: 'xml', isEscaped: true };
}

function parseJsonOptions(cursor: TokenCursor): Serialization {
  let root: string | undefined;
  let [keepsNulls, isArray] = [false, true];
  while (cursor.accept(',')) {
    if (cursor.accept('ROOT')) root = cursor.isAt('(') ? cursor.parseParenthesized(() => cursor.parseString()) : 'root';
    else if (cursor.accept('INCLUDE_NULL_VALUES')) keepsNulls = true;
    else if (cursor.accept('WITHOUT_ARRAY_WRAPPER')) isArray = false;
    else cursor.throwUnexpected('ROOT, INCLUDE_NULL_VALUES or WITHOUT_ARRAY_WRAPPER');
  }
  return { kind: 'json', root, keepsNulls, isArray };
}

/** Parses a scalar subquery. After `FOR XML`, `.value('.', 'varchar(max)')` returns the text without XML escaping. */
export function parseScalarSubquery(cursor: TokenCursor): Expression {
  const { position } = cursor;
  const query = cursor.parseSubquery();
  if (query.serialization?.kind !== 'xml' || !cursor.accept('.', 'VALUE')) return { kind: 'subquery', position, query };
  const [path = '', type = ''] = cursor.parseParenthesized(() =>
    cursor.parseList(() => cursor.parseString().replaceAll(' ', '')),
  );
  const [, name, size] = TEXT_TYPE.exec(type.toLowerCase()) ?? [];
  if (!name || !FULL_TEXT_XPATH.test(path))
    cursor.throwUnsupportedFeature('This use of value()', "Write .value('.', 'nvarchar(max)').");
  return {
    kind: 'cast',
    position,
    name: 'CAST',
    operand: { kind: 'subquery', position, query: { ...query, serialization: { kind: 'xml', isEscaped: false } } },
    type: { position, name, sizes: [size === 'max' ? 'MAX' : Number(size)] },
  };
}
