import { bindParse } from '../functions/parse.ts';
import { bindAtTimeZone } from '../functions/time-zones.ts';
import { throwInvalidQuery, runAtPosition } from '../errors.ts';
import {
  buildArithmetic,
  buildBitwise,
  buildConcatenation,
  buildNegation,
  buildLeftShift,
} from '../semantics/arithmetic.ts';
import { buildCase } from '../semantics/case.ts';
import {
  buildCollate,
  toComparableOperands,
  buildComparison,
  buildInList,
  buildLike,
  NEGATED_OPERATORS,
} from '../semantics/compare.ts';
import { convertValue } from '../semantics/convert.ts';
import {
  requireConstantInteger,
  isNullLiteral,
  NULL_LITERAL,
  parseNumberLiteral,
  toParameterLiteral,
} from '../semantics/literals.ts';
import { resolveType } from '../semantics/type-names.ts';
import type * as syntax from '../syntax/tree.ts';
import { createCall, createLiteral, createPredicate } from '../tree/build.ts';
import type { Comparison, Expression, Relation } from '../tree/nodes.ts';
import { BINARY, MONEY, PREDICATE, TEXT, TINYINT } from '../tree/types.ts';
import { bindCall } from './calls.ts';
import { type Context, buildProjection, isSameName } from './context.ts';
import { buildExists } from './exists.ts';
import { findColumn, findParameter } from './names.ts';
import { findVariable } from './variables.ts';

export function bindValue(node: syntax.Expression, context: Context): Expression {
  return runAtPosition(node.position, () => {
    const value = context.binder.runNested(1, () => bindExpression(node, context));
    if (value.type.kind !== 'predicate') return value;
    return throwInvalidQuery('A condition cannot be used as a value.', 'Use IIF(condition, 1, 0).');
  });
}

export function bindCondition(node: syntax.Expression, context: Context): Expression {
  return runAtPosition(node.position, () => {
    const condition = context.binder.runNested(1, () => bindExpression(node, context));
    if (condition.type.kind === 'predicate') return condition;
    return throwInvalidQuery('A condition is expected here, not a value.', 'Compare the value, as in active = 1.');
  });
}

function bindExpression(node: syntax.Expression, context: Context): Expression {
  switch (node.kind) {
    case 'null':
      return NULL_LITERAL;
    case 'number':
      return node.text.startsWith('$')
        ? convertValue(parseNumberLiteral(node.text.slice(1)), MONEY)
        : parseNumberLiteral(node.text);
    case 'string':
    case 'nstring':
      return createLiteral(node.text, {
        ...TEXT,
        isUnicode: node.kind === 'nstring',
        length: Math.max(node.text.length, 1),
      });
    case 'binary':
      return createLiteral(`${node.text.length % 2 ? '0' : ''}${node.text.slice(2)}`, BINARY);
    case 'parameter':
      return bindParameter(node.text, context);
    case 'name': {
      const reference = { ...findColumn(context.scope, node.parts).column };
      context.binder.positions.set(reference, node.position);
      return reference;
    }
    case 'star':
      return throwInvalidQuery('* cannot be used as a value.', 'Name a column.');
    case 'collate':
      return buildCollate(bindValue(node.operand, context), node.collation);
    case 'operation':
      return bindOperation(node, context);
    case 'case':
      return bindCase(node, context);
    case 'cast':
      return bindCast(node, context);
    case 'call':
      return bindCall(node, context);
    case 'exists':
      return buildExists(context.binder.rules.bindQuery(node.query, context).relation);
    case 'subquery': {
      const { relation, column } = bindSingleColumnQuery(node.query, context);
      return { kind: 'scalar', args: [], relation: projectSingleColumn(relation, column, context), type: column.type };
    }
    case 'any':
    case 'all': {
      const { relation, column } = bindSingleColumnQuery(node.query, context);
      const [subject, candidate] = toComparableOperands([bindValue(node.operand, context), column]);
      const operator =
        node.kind === 'any' ? (node.operator as Comparison) : NEGATED_OPERATORS[node.operator as Comparison];
      const anyExpression: Expression = {
        kind: 'any',
        operator,
        args: [subject!],
        relation: projectSingleColumn(relation, candidate!, context),
        type: PREDICATE,
      };
      return node.kind === 'any' ? anyExpression : createPredicate('not', [anyExpression]);
    }
  }
}

/**
 * Binds a variable as its value, and a parameter as a literal. A long value counts as several nodes, because each
 * reference repeats it in the emitted SQL.
 */
function bindParameter(name: string, context: Context): Expression {
  if (isSameName(name, '@@DATEFIRST')) return createLiteral('7', TINYINT);
  const variable = findVariable(context, name);
  if (variable) return variable.expand();
  const placeholder = context.binder.options.placeholders?.get(name);
  if (placeholder) return placeholder;
  const value = toParameterLiteral(findParameter(context, name));
  context.binder.countTextNodes(value.value);
  return value;
}

function bindSingleColumnQuery(query: syntax.Query, context: Context): { relation: Relation; column: Expression } {
  const { relation, columns } = context.binder.rules.bindQuery(query, context);
  if (columns.length !== 1)
    throwInvalidQuery(
      `The subquery returns ${columns.length} columns, but exactly one is expected.`,
      'Select one column, or use EXISTS.',
    );
  return { relation, column: columns[0]!.column };
}

function projectSingleColumn(relation: Relation, expression: Expression, { binder }: Context): Relation {
  return buildProjection(binder, relation, [{ name: '', expression }]).relation;
}

function bindOperation({ operator, operands }: syntax.Operation, context: Context): Expression {
  if (operator === 'AND' || operator === 'OR' || operator === 'NOT') {
    return createPredicate(
      ({ AND: 'and', OR: 'or', NOT: 'not' } as const)[operator],
      operands.map((operand) => bindCondition(operand, context)),
    );
  }
  if (operator === 'IN')
    return buildInList(
      bindValue(operands[0]!, context),
      operands.slice(1).flatMap((item) => bindInListItem(item, context)),
    );
  const values = operands.map((operand) => bindValue(operand, context));
  const [firstOperand, secondOperand, thirdOperand] = values as [Expression, Expression, Expression];
  if (Object.hasOwn(NEGATED_OPERATORS, operator))
    return buildComparison(operator as Comparison, firstOperand, secondOperand);
  switch (operator) {
    case 'IS NULL':
      return createPredicate('isNull', values);
    case 'IS DISTINCT FROM':
      return createCall(operator, PREDICATE, '($1 IS DISTINCT FROM $2)', toComparableOperands(values));
    case 'BETWEEN':
      context.binder.countCopies(firstOperand, 1);
      return createPredicate('and', [
        buildComparison('>=', firstOperand, secondOperand),
        buildComparison('<=', firstOperand, thirdOperand),
      ]);
    case 'LIKE':
      return buildLike(firstOperand, secondOperand, thirdOperand);
    case 'AT TIME ZONE':
      return bindAtTimeZone(firstOperand, secondOperand);
    case 'unary +':
      return firstOperand;
    case 'unary -':
      return buildNegation(firstOperand);
    case 'unary ~':
      return buildBitwise('~', values);
    case '&':
    case '|':
    case '^':
      return buildBitwise(operator, values);
    case '<<':
    case '>>':
      return buildLeftShift(firstOperand, operator === '<<' ? secondOperand : buildNegation(secondOperand));
    case '||':
      return buildConcatenation(
        firstOperand,
        secondOperand,
        values.every((value) => value.type.kind === 'binary') ? BINARY : TEXT,
      );
    default:
      return buildArithmetic(operator, firstOperand, secondOperand);
  }
}

function bindInListItem(item: syntax.Expression, context: Context): Expression[] {
  const value =
    item.kind === 'parameter' && !findVariable(context, item.text)
      ? runAtPosition(item.position, () => findParameter(context, item.text))
      : undefined;
  if (!Array.isArray(value)) return [bindValue(item, context)];
  context.binder.countNodes(value.length);
  return value.map(toParameterLiteral);
}

function bindCase({ operand, branches, elseResult }: syntax.Case, context: Context): Expression {
  const subject = operand && bindValue(operand, context);
  if (subject) context.binder.countCopies(subject, branches.length - 1);
  const conditions = branches.map(({ when }) =>
    subject ? buildComparison('=', subject, bindValue(when, context)) : bindCondition(when, context),
  );
  return buildCase(
    conditions,
    branches.map(({ result }) => bindValue(result, context)),
    elseResult && bindValue(elseResult, context),
  );
}

function bindCast(node: syntax.Cast, context: Context): Expression {
  const [value, type] = [bindValue(node.operand, context), resolveType(node.type)];
  const style = node.style && bindValue(node.style, context);
  const isTry = node.name.startsWith('TRY_');
  if (node.name.endsWith('PARSE')) return bindParse(value, type, style, isTry);
  if (style && isNullLiteral(style)) return createLiteral(null, type);
  return convertValue(value, type, {
    isTry,
    isExplicit: true,
    style: style && requireConstantInteger(style, 'The style'),
  });
}
