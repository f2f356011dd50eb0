import { buildJsonContainer, buildJsonMember } from '../functions/json.ts';
import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import { coerceValue } from '../semantics/convert.ts';
import type { Serialization } from '../syntax/tree.ts';
import { createCall, listPlaceholders, createTextLiteral } from '../tree/build.ts';
import type { Expression, NamedColumn, Relation } from '../tree/nodes.ts';
import { isInteger, JSON_TEXT, NTEXT, TEXT } from '../tree/types.ts';
import { type Binder, buildProjection, type BoundTable } from './context.ts';

const XML_ESCAPED = "replace(replace(replace(replace($1, '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), chr(13), '&#x0D;')";

/** Binds FOR JSON or FOR XML: concatenates the rows, in order, into one string, which is NULL if there are no rows. */
export function bindSerialization(
  { relation, columns }: BoundTable,
  serialization: Serialization,
  binder: Binder,
): BoundTable {
  const row =
    serialization.kind === 'json' ? buildJsonObject(columns, serialization.keepsNulls, binder) : buildXmlText(columns);
  const joinedRows = binder.createColumn(NTEXT);
  const sort = relation.kind === 'sort' ? relation : undefined;
  const args = [row, createTextLiteral(serialization.kind === 'json' ? ',' : '')];
  const aggregate: Relation = {
    kind: 'aggregate',
    input: sort && sort.limit === undefined && !sort.offset ? sort.input : relation,
    keys: [],
    aggregates: [{ name: 'string_agg', column: joinedRows, args, distinct: false, orderBy: sort?.keys ?? [] }],
  };
  return buildProjection(binder, aggregate, [{ name: '', expression: wrapSerializedRows(joinedRows, serialization) }]);
}

function wrapSerializedRows(joinedRows: Expression, serialization: Serialization): Expression {
  if (serialization.kind === 'xml')
    return serialization.isEscaped ? createCall('XML', NTEXT, XML_ESCAPED, [joinedRows]) : joinedRows;
  if (!serialization.isArray)
    return serialization.root === undefined
      ? joinedRows
      : throwInvalidQuery('ROOT needs the array wrapper.', 'Remove one of the two options.');
  const array = createCall('JSON', JSON_TEXT, "('[' || $1 || ']')", [joinedRows]);
  if (serialization.root === undefined) return array;
  return nullIfEmptyObject(
    buildJsonContainer('{}', [
      buildJsonMember({ modifiers: ['ABSENT ON NULL'] }, createTextLiteral(serialization.root), array),
    ]),
  );
}

function nullIfEmptyObject(object: Expression): Expression {
  return createCall('JSON', JSON_TEXT, "nullif($1, '{}')", [object]);
}

/** Builds the JSON object for one row. A dot in a column name creates a nested object. */
function buildJsonObject(columns: readonly NamedColumn[], keepsNulls: boolean, binder: Binder): Expression {
  const keys = columns.map(({ name }) => name.split('.', 1)[0]!);
  const members = [...new Set(keys)].map((key) => {
    const group = columns.filter((_, index) => keys[index] === key);
    if (key === '') throwInvalidQuery('FOR JSON needs a name for each column.', 'Name it with AS.');
    const isLeaf = group.some(({ name }) => name === key);
    if (isLeaf && group.length > 1)
      throwInvalidQuery(`Two columns map to the property "${key}".`, 'Rename one with AS.');
    const nestedColumns = group.map(({ name, column }) => ({ name: name.slice(key.length + 1), column }));
    const value = isLeaf
      ? group[0]!.column
      : nullIfEmptyObject(binder.runNested(4, () => buildJsonObject(nestedColumns, keepsNulls, binder)));
    return buildJsonMember(
      { modifiers: [keepsNulls ? 'NULL ON NULL' : 'ABSENT ON NULL'] },
      createTextLiteral(key),
      value,
    );
  });
  return buildJsonContainer('{}', members);
}

function buildXmlText(columns: readonly NamedColumn[]): Expression {
  const texts = columns.map(({ name, column }) => {
    if (!['', 'text()', '*'].includes(name))
      throwUnsupportedFeature(`The XML element or attribute "${name}"`, 'To join its text, write AS [text()].');
    if (column.type.kind !== 'string' && !isInteger(column.type))
      throwUnsupportedFeature('FOR XML of other values than text and integers', 'CAST them to varchar.');
    return coerceValue(column, TEXT);
  });
  const argumentList = listPlaceholders(texts).join(', ');
  return createCall(
    'XML',
    NTEXT,
    `CASE WHEN coalesce(${argumentList}) IS NOT NULL THEN concat(${argumentList}) END`,
    texts,
  );
}
