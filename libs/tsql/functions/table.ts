import { throwInvalidQuery, runAtPosition, throwUnsupportedFeature } from '../errors.ts';
import { buildFoldSql } from '../semantics/collation.ts';
import { coerceValue, getCommonType, convertValue, deriveTextType } from '../semantics/convert.ts';
import { requireConstantInteger, getTextValue } from '../semantics/literals.ts';
import { resolveType } from '../semantics/type-names.ts';
import type { JsonColumn, TableFunction } from '../syntax/tree.ts';
import { createCall, createCastCall, buildFailIfSql, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { BIGINT, getDigitCounts, toDuckDbType, INT, INTERNAL, isExact, NTEXT, TEXT } from '../tree/types.ts';
import { getArity } from './definition.ts';
import {
  parseJsonDocument,
  buildIsContainerSql,
  extractJsonFragment,
  buildMismatchSql,
  extractJsonNode,
  NUMBER_MARK,
  bindJsonPath,
  buildRestoreNumbersSql,
  extractJsonScalar,
  buildScalarSql,
} from './json-text.ts';

interface TableFunctionResult {
  /** A list with one element for each output row. */
  readonly list: Expression;
  readonly columns: readonly { readonly name: string; readonly expression: Expression }[];
}

interface TableFunctionDefinition {
  readonly parameters: string;
  readonly bind: (
    invocation: { readonly element: Expression; readonly schema?: readonly JsonColumn[] },
    ...args: Expression[]
  ) => TableFunctionResult;
}

const MAX_SERIES_LENGTH = 10_000_000;

function bindJsonColumn(
  element: Expression,
  { name, type, path, asJson }: JsonColumn,
): TableFunctionResult['columns'][number] {
  return runAtPosition(name.position, () => {
    const node = createCall('OPENJSON', INTERNAL, '($1).node', [element]);
    const steps = bindJsonPath(createTextLiteral(path ?? `$.${JSON.stringify(name.text)}`));
    return {
      name: name.text,
      expression: asJson
        ? extractJsonFragment(node, steps)
        : convertValue(extractJsonScalar(node, steps), resolveType(type)),
    };
  });
}

export const TABLE_FUNCTIONS: Readonly<Record<string, TableFunctionDefinition>> = {
  GENERATE_SERIES: {
    parameters: 'start, stop, [step]',
    bind: ({ element }, ...args) => {
      const type = getCommonType(args);
      if (!isExact(type))
        throwInvalidQuery(
          'GENERATE_SERIES takes integers or decimals.',
          'For dates, add the numbers to a date with DATEADD.',
        );
      const step = args[2] ? '$3' : '(CASE WHEN $1 <= $2 THEN 1 ELSE -1 END)';
      const buildScaledIntegerSql = (value: string): string =>
        `CAST(CAST(${value} AS DECIMAL(38,${getDigitCounts(type).scale})) * ${10 ** getDigitCounts(type).scale} AS HUGEINT)`;
      const span = `(${buildScaledIntegerSql('$2')} - ${buildScaledIntegerSql('$1')})`;
      const lastIndex = `CASE WHEN sign(${span}) = - sign(${step}) THEN -1 ELSE ${span} // ${buildScaledIntegerSql(step)} END`;
      const series = `list_transform(generate_series(0, CAST(${lastIndex} AS BIGINT)), lambda n: CAST($1 + n * ${step} AS ${toDuckDbType(type)}))`;
      const template = buildFailIfSql(
        `${lastIndex} >= ${MAX_SERIES_LENGTH}`,
        `A series has at most ${MAX_SERIES_LENGTH} values.`,
        series,
      );
      const list = createCall(
        'GENERATE_SERIES',
        INTERNAL,
        template,
        args.map((arg) => coerceValue(arg, type)),
      );
      return {
        list,
        columns: [{ name: 'value', expression: createCastCall('GENERATE_SERIES', type, '$1', [element]) }],
      };
    },
  },
  OPENJSON: {
    parameters: 'json, [path]',
    bind: ({ element, schema }, json, path = createTextLiteral('$')) => {
      const items =
        "list_transform(json_extract($1, '$[*]'), lambda node, n: struct_pack(name := CAST(n - 1 AS VARCHAR), node := node))";
      const members =
        "list_transform(json_extract($1, '$.*'), lambda node, n: struct_pack(name := json_keys($1)[n], node := node))";
      // With a schema, an object is one row.
      const object = schema ? "[struct_pack(name := '', node := $1)]" : members;
      const steps = bindJsonPath(path);
      const template = `CASE WHEN json_type($1) = 'ARRAY' THEN ${items} WHEN json_type($1) = 'OBJECT' THEN ${object}
        WHEN $1 IS NOT NULL THEN ${buildMismatchSql(steps, 'an object or array')} END`;
      const list = createCall('OPENJSON', INTERNAL, template, [extractJsonNode(parseJsonDocument(json), steps)]);
      if (schema) return { list, columns: schema.map((column) => bindJsonColumn(element, column)) };
      const node = '($1).node';
      const value = `CASE WHEN ${buildIsContainerSql(node)} THEN ${buildRestoreNumbersSql(node)} ELSE ${buildScalarSql(node)} END`;
      const kind = `CASE json_type(${node}) WHEN 'VARCHAR' THEN 1 + CAST(contains(CAST(${node} AS VARCHAR), ${NUMBER_MARK}) AS INTEGER) WHEN 'BOOLEAN' THEN 3 WHEN 'ARRAY' THEN 4 WHEN 'OBJECT' THEN 5 ELSE 0 END`;
      const columns = [
        ['key', NTEXT, '($1).name'],
        ['value', NTEXT, value],
        ['type', INT, kind],
      ] as const;
      return {
        list,
        columns: columns.map(([name, type, sql]) => ({
          name,
          expression: createCastCall('OPENJSON', type, sql, [element]),
        })),
      };
    },
  },
  STRING_SPLIT: {
    parameters: 'text, separator, [with ordinal]',
    bind: ({ element }, value, separator, ordinalFlag) => {
      const { collation } = deriveTextType([value, separator]);
      const [foldedLetter, foldedSeparator] = ['letter', '$2'].map((operand) => buildFoldSql(operand, collation));
      const letters = `list_transform(string_split($1, ''), lambda letter: if(${foldedLetter} = ${foldedSeparator}, $2, letter))`;
      // No collation equates an ASCII character other than a letter with another character.
      const matchesExactly = !collation || /^[\0-@[-`{-~]$/.test(getTextValue(separator) ?? '');
      const subject = matchesExactly ? '$1' : `array_to_string(${letters}, '')`;
      const parts = `list_transform(string_split(${subject}, $2), lambda piece, n: struct_pack(piece := piece, n := n))`;
      // The check is omitted if it cannot fail, because it would prevent DuckDB from pushing filters past it.
      const isOneCharacter =
        separator.kind === 'literal' && separator.type.kind === 'string' && separator.value?.length === 1;
      const message = 'The separator of STRING_SPLIT must be one character.';
      const template = isOneCharacter ? parts : buildFailIfSql('length($2) IS DISTINCT FROM 1', message, parts);
      const columns = [
        { name: 'value', expression: createCall('STRING_SPLIT', deriveTextType([value]), '($1).piece', [element]) },
        { name: 'ordinal', expression: createCall('STRING_SPLIT', BIGINT, '($1).n', [element]) },
      ];
      const hasOrdinal =
        ordinalFlag && requireConstantInteger(coerceValue(ordinalFlag, INT), 'The third argument') === 1;
      return {
        list: createCall('STRING_SPLIT', INTERNAL, template, [coerceValue(value, TEXT), coerceValue(separator, TEXT)]),
        columns: hasOrdinal ? columns : columns.slice(0, 1),
      };
    },
  },
};

export function findTableFunction({ name, args, schema }: TableFunction): TableFunctionDefinition {
  const definition =
    TABLE_FUNCTIONS[name] ??
    throwUnsupportedFeature(
      `The table function ${name}`,
      `Use ${Object.keys(TABLE_FUNCTIONS).join(', ')} or a registered table.`,
    );
  const { min, max } = getArity(definition);
  if (args.length < min || args.length > max || (schema && name !== 'OPENJSON'))
    throwInvalidQuery(
      `The arguments of ${name} do not match its signature.`,
      `Write ${name}(${definition.parameters}).`,
    );
  return definition;
}
