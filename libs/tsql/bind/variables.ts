import { runAtPosition, SqlError, throwUnsupportedFeature } from '../errors.ts';
import { coerceValue, convertValue } from '../semantics/convert.ts';
import { getTextValue } from '../semantics/literals.ts';
import { resolveType } from '../semantics/type-names.ts';
import type { Statement, VariableAssignment } from '../syntax/tree.ts';
import { createLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { isNumeric, isTemporal, type SqlType } from '../tree/types.ts';
import { isVolatile } from '../tree/walk.ts';
import { type Binder, type BindOptions, type Context, isSameName, type VariableScope } from './context.ts';
import { findParameterKey } from './names.ts';

const DEFAULT_MAX_RECURSION = 100;

/** Returns the context in which to bind the query of `statement`. `virtualTables` are those being expanded. */
export function createStatementContext(
  { assignments, sourceName, maxRecursion = DEFAULT_MAX_RECURSION }: Statement,
  binder: Binder,
  virtualTables: readonly string[],
): Context {
  return assignments.reduce<Context>(
    (context, assignment) => ({ ...context, variables: bindAssignment(assignment, context) }),
    { binder, virtualTables, maxRecursion, sourceName },
  );
}

/** Rejects a parameter that has the name of a variable, because the script would ignore its value. */
export function assertNoShadowedParameter({ assignments }: Statement, { parameters = {} }: BindOptions): void {
  const name = assignments.find(({ name }) => findParameterKey(parameters, name.text.slice(1)) !== undefined)?.name;
  if (!name) return;
  const hint = 'Remove the declaration or the parameter.';
  throw new SqlError('INVALID_QUERY', `${name.text} is both a variable and a parameter.`, hint, name.position);
}

export function findVariable({ variables }: Context, name: string): VariableScope | undefined {
  for (let variable = variables; variable; variable = variable.outer)
    if (isSameName(variable.name, name)) return variable;
  return undefined;
}

function bindAssignment({ name, type, value, sourceName }: VariableAssignment, context: Context): VariableScope {
  const { binder } = context;
  const bindAssignedValue = (): Expression =>
    runAtPosition(value.position, () =>
      convertToVariableType(binder.rules.bindValue(value, { ...context, sourceName }), resolveType(type)),
    );
  const boundValue = bindAssignedValue();
  if (isVolatile(boundValue)) {
    runAtPosition(value.position, () =>
      throwUnsupportedFeature('NEWID() or RAND() in a variable', 'Pass the value as a parameter.'),
    );
  }
  const expand = (): Expression => {
    if (boundValue.kind !== 'literal') return bindAssignedValue();
    binder.countTextNodes(boundValue.value);
    return boundValue;
  };
  return { name: name.text, expand, outer: context.variables };
}

/** Converts as an assignment does: like `CAST`, but never from a date to a number, and without keeping a collation. */
function convertToVariableType(value: Expression, type: SqlType): Expression {
  const text = getTextValue(value);
  const fitsUnchanged =
    text !== undefined && type.kind === 'string' && !type.isFixed && text.length <= (type.length ?? Infinity);
  // A literal can be a pushed-down LIKE pattern, a format or a JSON path.
  if (fitsUnchanged) return createLiteral(text, type);
  const convertedValue =
    isTemporal(value.type) && isNumeric(type) ? coerceValue(value, type) : convertValue(value, type);
  return convertedValue.kind === 'literal' ? { ...convertedValue, hasDeclaredType: true } : { ...convertedValue, type };
}
