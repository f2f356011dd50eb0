import { throwUnsupportedFeature } from '../errors.ts';
import { buildCase } from '../semantics/case.ts';
import { pickByCollation, resolveCollation } from '../semantics/collation.ts';
import { toComparableOperands } from '../semantics/compare.ts';
import { coerceValue, convertValue, unifyTypes } from '../semantics/convert.ts';
import { createCall, createCastCall, createIntegerLiteral, listPlaceholders, createPredicate } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { DATETIME, GUID, INT, isNumeric, TEXT } from '../tree/types.ts';
import { type FunctionDefinition, type FunctionFamily, defineTemplateFunction } from './definition.ts';

const TRY_CONVERSION = { isTry: true, isExplicit: true };

function defineVariadic(name: string): FunctionDefinition {
  return {
    parameters: 'value, …',
    bind: ({ args }) => {
      const { type, values } = unifyTypes(args);
      return createCall(name, type, `${name}(${listPlaceholders(values).join(', ')})`, values);
    },
  };
}

function defineGreatestOrLeast(name: string): FunctionDefinition {
  return {
    parameters: 'value, …',
    bind: (invocation) => {
      const { type, values } = unifyTypes(invocation.args);
      const template = `${name}(${listPlaceholders(values).join(', ')})`;
      return pickByCollation(values, type, (operands, operandType) =>
        createCall(name, operandType, template, operands),
      );
    },
  };
}

const toNegatedFlag = (condition: Expression): Expression =>
  buildCase([condition], [createIntegerLiteral(0)], createIntegerLiteral(1));

export const LOGICAL_FUNCTIONS: FunctionFamily = {
  CHECKSUM: {
    parameters: 'NEWID()',
    bind: ({ name }, value) => {
      // SQL Server's algorithm is not published, so only its use as a random number can be matched.
      if (value.kind !== 'call' || value.name !== 'NEWID')
        throwUnsupportedFeature('CHECKSUM of data', 'Use HASHBYTES.');
      return createCastCall(name, INT, 'CAST(hash($1) % 4294967295 AS BIGINT) - 2147483647', [value]);
    },
  },
  CHOOSE: {
    parameters: 'index, value, …',
    bind: ({ name }, index, ...choices) => {
      const { type, values } = unifyTypes(choices);
      const branches = values.map((_, choiceIndex) => `WHEN ${choiceIndex + 1} THEN $${choiceIndex + 2}`);
      // The second reference to $1 makes the emitter bind it once; otherwise DuckDB would copy it into every branch.
      return createCall(name, type, `CASE WHEN $1 > 0 THEN CASE $1 ${branches.join(' ')} END END`, [
        coerceValue(index, INT),
        ...values,
      ]);
    },
  },
  COALESCE: defineVariadic('COALESCE'),
  GREATEST: defineGreatestOrLeast('GREATEST'),
  IIF: {
    parameters: 'condition, value, otherwise',
    startsWithCondition: true,
    bind: (_, condition, value, otherwise) => buildCase([condition], [value], otherwise),
  },
  ISDATE: {
    parameters: 'text',
    bind: ({ name }, value) => {
      // A datetime literal has at most three fractional digits.
      const dateText = createCall(
        name,
        TEXT,
        String.raw`CASE WHEN NOT regexp_matches($1, ':\d+\.\d{4}') THEN nullif(trim($1), '') END`,
        [coerceValue(value, TEXT)],
      );
      return toNegatedFlag(createPredicate('isNull', [convertValue(dateText, DATETIME, TRY_CONVERSION)]));
    },
  },
  ISNULL: {
    parameters: 'value, replacement',
    // The result has the type of the first argument, even if that truncates the second.
    bind: ({ name }, value, replacement) => {
      if (value.type.kind === 'null') return replacement;
      const isTruncated = value.type.length !== undefined;
      const args = [value, (isTruncated ? convertValue : coerceValue)(replacement, value.type)];
      const type = value.type.kind === 'string' ? { ...value.type, ...resolveCollation(args) } : value.type;
      return createCall(name, type, 'coalesce($1, $2)', args);
    },
  },
  ISNUMERIC: {
    parameters: 'value',
    bind: (invocation, value) => {
      if (isNumeric(value.type)) return toNegatedFlag(createPredicate('isNull', [value]));
      const pattern = String.raw`\s*([+-]?\p{Sc}?|\p{Sc}[+-])([\d,]*\.?[\d,]*|(\d+\.?\d*|\.\d+)[eEdD][+-]?\d+)\s*`;
      const isInRange = "NOT coalesce(isinf(TRY_CAST(translate($1, 'dD', 'ee') AS DOUBLE)), false)";
      return defineTemplateFunction(
        '',
        [TEXT],
        INT,
        `coalesce(trim($1, ' ') <> '' AND regexp_full_match($1, '${pattern}') AND ${isInRange}, false)`,
      ).bind(invocation);
    },
  },
  LEAST: defineGreatestOrLeast('LEAST'),
  NEWID: { parameters: '', bind: ({ name }) => createCall(name, GUID, 'uuid()', []) },
  NULLIF: {
    parameters: 'value, other',
    bind: ({ name }, value, other) => {
      // The comparison is built on a placeholder for $1, so that `value` is evaluated once regardless of its
      // conversion.
      const [key, otherKey] = toComparableOperands([createCall(name, value.type, '$1', []), other]);
      const buildKeyTemplate = (node: Expression): string =>
        node.kind === 'call' && node.args[0]
          ? node.template.replaceAll(/\$1\b/g, () => buildKeyTemplate(node.args[0]!))
          : '$1';
      return createCall(name, value.type, `CASE WHEN ${buildKeyTemplate(key!)} = $2 THEN NULL ELSE $1 END`, [
        value,
        otherKey!,
      ]);
    },
  },
};
