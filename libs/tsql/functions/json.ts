import { buildIsJsonSql } from '#connector';
import { throwInvalidQuery } from '../errors.ts';
import { coerceValue, convertValue } from '../semantics/convert.ts';
import { requireConstantText } from '../semantics/literals.ts';
import { createCall, createCastCall, buildFailIfSql, listPlaceholders, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { INT, isNumeric, isTemporal, JSON_TEXT, NTEXT, TEXT } from '../tree/types.ts';
import type { FunctionFamily, Invocation } from './definition.ts';
import {
  parseJsonDocument,
  extractJsonFragment,
  bindJsonPath,
  buildJsonStringSql,
  buildRestoreNumbersSql,
  extractJsonScalar,
  buildStrictCheckSql,
} from './json-text.ts';

const ON_NULL = ['NULL ON NULL', 'ABSENT ON NULL'];
const FIRST_CHARACTERS = new Map(Object.entries({ VALUE: '.', OBJECT: '[{]', ARRAY: '[[]', SCALAR: '["0-9-]' }));

type Options = Pick<Invocation, 'modifiers'>;

/** Returns an expression for `value` as JSON text. A NULL stays NULL. */
function encodeJsonValue(value: Expression): Expression {
  const { type } = value;
  if (type.isJson) return value;
  if (type.kind === 'bit') return createCastCall('JSON', TEXT, '$1', [value]);
  if (isNumeric(type)) return convertValue(value, TEXT, { style: 2 });
  if (type.kind === 'binary') return createCall('JSON', TEXT, buildJsonStringSql('base64($1)'), [value]);
  const textForm = isTemporal(type) ? convertValue(value, TEXT, { style: 126 }) : coerceValue(value, TEXT);
  return createCall('JSON', TEXT, buildJsonStringSql('$1'), [textForm]);
}

function buildJsonElement(
  { modifiers }: Options,
  value: Expression,
  defaultNullHandling = 'ABSENT ON NULL',
): Expression {
  return (modifiers[0] ?? defaultNullHandling) === 'NULL ON NULL'
    ? createCall('JSON', TEXT, "coalesce($1, 'null')", [encodeJsonValue(value)])
    : encodeJsonValue(value);
}

export function buildJsonMember(invocation: Options, key: Expression, value: Expression): Expression {
  const template = buildFailIfSql(
    '$1 IS NULL',
    'The key of a JSON object cannot be NULL.',
    `${buildJsonStringSql('$1')} || ':' || $2`,
  );
  return createCall('JSON', TEXT, template, [
    coerceValue(key, TEXT),
    buildJsonElement(invocation, value, 'NULL ON NULL'),
  ]);
}

export function buildJsonContainer([open, close]: string, items: readonly Expression[]): Expression {
  return createCall(
    'JSON',
    JSON_TEXT,
    `('${open}' || concat_ws(',', ${['NULL', ...listPlaceholders(items)].join(', ')}) || '${close}')`,
    items,
  );
}

function bindJsonModify(json: Expression, path: Expression, value: Expression): Expression {
  const [, append, rest = ''] = /^\s*(append\s)?(.*)$/is.exec(requireConstantText(path, 'The path'))!;
  const { steps, isStrict } = bindJsonPath(createTextLiteral(rest));
  const encodedValue = buildJsonElement({ modifiers: ['NULL ON NULL'] }, value);
  const parent = requireConstantText(steps, 'The path').replace(/(?:\.[^."[]+|\."(?:[^"\\]|\\.)*"|\[\d+\])$/, '');
  const isElement = rest.trimEnd().endsWith(']');
  const buildSetSql = (node: string): string =>
    `CASE WHEN json_type($1, $4) = 'OBJECT' AND ${!isElement} OR json_exists($1, $2) THEN json_set($1, $2, ${node}) ELSE $1 END`;
  const appendSql = `CASE WHEN json_type($1, $2) = 'ARRAY' THEN json_insert($1, $2 || '[#]', $3) WHEN json_exists($1, $2) THEN $1 ELSE ${buildSetSql('json_array($3)')} END`;
  // In lax mode, NULL deletes a key.
  const assignSql =
    isStrict || isElement
      ? buildSetSql('$3')
      : `CASE WHEN json_type($3) = 'NULL' THEN json_remove($1, $2) ELSE ${buildSetSql('$3')} END`;
  const modifySql = buildStrictCheckSql({ steps, isStrict }, append ? appendSql : assignSql);
  return createCall('JSON_MODIFY', JSON_TEXT, buildRestoreNumbersSql(modifySql), [
    parseJsonDocument(json),
    steps,
    parseJsonDocument(encodedValue),
    createTextLiteral(parent),
  ]);
}

export const JSON_FUNCTIONS: FunctionFamily = {
  ISJSON: {
    parameters: 'text, [VALUE | ARRAY | OBJECT | SCALAR]',
    keywordIndex: 1,
    bind: ({ name }, value, kind) => {
      const firstCharacterPattern = kind
        ? FIRST_CHARACTERS.get(requireConstantText(kind, 'The kind').toUpperCase())
        : '[[{]';
      if (!firstCharacterPattern)
        throwInvalidQuery('The second argument of ISJSON is not a JSON type.', 'Use VALUE, ARRAY, OBJECT or SCALAR.');
      return createCastCall(
        name,
        INT,
        String.raw`${buildIsJsonSql('$1')} AND regexp_matches($1, '^\s*${firstCharacterPattern}')`,
        [coerceValue(value, NTEXT)],
      );
    },
  },
  JSON_ARRAY: {
    parameters: '[value], …',
    modifiers: ON_NULL,
    bind: (invocation, ...values) =>
      buildJsonContainer(
        '[]',
        values.map((value) => buildJsonElement(invocation, value)),
      ),
  },
  JSON_ARRAYAGG: {
    parameters: 'value',
    role: 'aggregate',
    modifiers: [...ON_NULL, 'WITHIN GROUP'],
    bind: (invocation, value) =>
      buildJsonContainer('[]', [
        invocation.collect(
          'string_agg',
          TEXT,
          [buildJsonElement(invocation, value), createTextLiteral(',')],
          invocation.withinGroup,
        ),
      ]),
  },
  JSON_MODIFY: { parameters: 'json, path, value', bind: (_, json, path, value) => bindJsonModify(json, path, value) },
  JSON_OBJECT: {
    parameters: '[key: value], …',
    modifiers: ON_NULL,
    bind: (invocation, ...args) =>
      buildJsonContainer(
        '{}',
        args.flatMap((key, index) => (index % 2 === 0 ? [buildJsonMember(invocation, key, args[index + 1]!)] : [])),
      ),
  },
  JSON_OBJECTAGG: {
    parameters: 'key: value',
    arity: { min: 2, max: 2 },
    role: 'aggregate',
    modifiers: ON_NULL,
    bind: (invocation, key, value) =>
      buildJsonContainer('{}', [
        invocation.collect('string_agg', TEXT, [buildJsonMember(invocation, key, value), createTextLiteral(',')]),
      ]),
  },
  JSON_PATH_EXISTS: {
    parameters: 'json, path',
    bind: ({ name }, json, path) =>
      createCastCall(name, INT, 'json_exists($1, $2)', [parseJsonDocument(json), bindJsonPath(path).steps]),
  },
  JSON_QUERY: {
    parameters: 'json, [path]',
    bind: (_, json, path = createTextLiteral('$')) => extractJsonFragment(parseJsonDocument(json), bindJsonPath(path)),
  },
  JSON_VALUE: {
    parameters: 'json, path',
    bind: (_, json, path) => extractJsonScalar(parseJsonDocument(json), bindJsonPath(path)),
  },
};
