import { throwInvalidQuery } from '../errors.ts';
import { coerceValue } from '../semantics/convert.ts';
import { getTextValue } from '../semantics/literals.ts';
import { createCall, buildFailIfSql, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { INTERNAL, JSON_TEXT, NTEXT, TEXT } from '../tree/types.ts';

// DuckDB parses a JSON number as a double, which loses digits. Before a document is parsed, each number is therefore
// replaced with a string that starts with this Unicode noncharacter.
export const NUMBER_MARK = 'chr(64976)';
const JSON_STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const JSON_NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const PATH_PATTERN = /^\s*(?:(lax|strict)\s+)?(\$(?:\.(?:[\p{L}\p{N}_$@#]+|"(?:[^"\\]|\\.)*")|\[\d+\])*)\s*$/iu;

export function parseJsonDocument(value: Expression): Expression {
  const taggedSql = String.raw`regexp_replace($1, '(${JSON_STRING})|(${JSON_NUMBER})', '\1' || chr(1) || '\2' || chr(2), 'g')`;
  const markedSql = `replace(replace(replace(${taggedSql}, chr(1) || chr(2), ''), chr(1), '"' || ${NUMBER_MARK}), chr(2), '"')`;
  return createCall('JSON', INTERNAL, `CAST(${markedSql} AS JSON)`, [coerceValue(value, TEXT)]);
}

/** Returns the SQL for the JSON text of `node`, with the marked strings converted back to numbers. */
export function buildRestoreNumbersSql(node: string): string {
  return String.raw`regexp_replace(CAST(${node} AS VARCHAR), '"' || ${NUMBER_MARK} || '([^"]*)"', '\1', 'g')`;
}

/** Returns the SQL for `value` as a JSON string. SQL Server also escapes the slash. */
export const buildJsonStringSql = (value: string): string =>
  String.raw`replace(CAST(to_json(${value}) AS VARCHAR), '/', '\/')`;
export const buildIsContainerSql = (node: string): string => `json_type(${node}) IN ('OBJECT', 'ARRAY')`;
export const buildScalarSql = (node: string): string => `ltrim(json_extract_string(${node}, '$'), ${NUMBER_MARK})`;

interface JsonPath {
  readonly steps: Expression;
  readonly isStrict: boolean;
}

export function bindJsonPath(path: Expression): JsonPath {
  const pathText = getTextValue(path);
  if (pathText === undefined) {
    const isPlain = String.raw`regexp_full_match($1, '\$(\.([\pL\pN_]+|${JSON_STRING})|\[\d+\])*')`;
    return {
      steps: createCall(
        'JSON',
        TEXT,
        buildFailIfSql(`NOT ${isPlain}`, 'This JSON path is not valid. Only a constant path may have a mode.', '$1'),
        [coerceValue(path, TEXT)],
      ),
      isStrict: false,
    };
  }
  const [, mode, steps] =
    PATH_PATTERN.exec(pathText) ??
    throwInvalidQuery('This JSON path is not valid.', 'Write it as $.name[0]."other name".');
  return { steps: createTextLiteral(steps!), isStrict: mode?.toLowerCase() === 'strict' };
}

/** Returns `result`, preceded for a strict path by a check that path `$2` exists in document `$1`. */
export function buildStrictCheckSql({ isStrict }: JsonPath, result: string): string {
  return isStrict
    ? buildFailIfSql('NOT json_exists($1, $2)', 'Nothing is found at the strict JSON path.', result)
    : result;
}

export function extractJsonNode(root: Expression, path: JsonPath): Expression {
  return createCall('JSON', INTERNAL, buildStrictCheckSql(path, 'json_extract($1, $2)'), [root, path.steps]);
}

export const buildMismatchSql = ({ isStrict }: JsonPath, expected: string): string =>
  isStrict ? `error('The strict JSON path does not lead to ${expected}.')` : 'NULL';

export function extractJsonScalar(root: Expression, path: JsonPath): Expression {
  return createCall(
    'JSON_VALUE',
    NTEXT,
    `CASE WHEN ${buildIsContainerSql('$1')} THEN ${buildMismatchSql(path, 'a scalar')} ELSE ${buildScalarSql('$1')} END`,
    [extractJsonNode(root, path)],
  );
}

export function extractJsonFragment(root: Expression, path: JsonPath): Expression {
  const template = `CASE WHEN ${buildIsContainerSql('$1')} THEN ${buildRestoreNumbersSql('$1')} WHEN $1 IS NOT NULL THEN ${buildMismatchSql(path, 'an object or array')} END`;
  return createCall('JSON_QUERY', JSON_TEXT, template, [extractJsonNode(root, path)]);
}
