import { HTTP_OUTPUT_FIELDS, RESPONSE_CONDITION_FIELDS, type ResponseConditions } from '#connector';
import { FabricError } from '#errors';
import { appendPosition, compileExpression, ExpressionError } from '#expression';

/** Throws if a default condition in `options` is invalid. It applies to any saga, so it may read only `response`. */
export function validateConditions(options: ResponseConditions): void {
  for (const field of RESPONSE_CONDITION_FIELDS) {
    const text = options[field];
    if (text === undefined) continue;
    const pointer = `/options/${field}`;
    const invalidUse = listVariableUses(text, pointer).find(
      ({ name, path }) => name !== 'response' || (path.length > 0 && !HTTP_OUTPUT_FIELDS.includes(path[0]!)),
    );
    if (!invalidUse) continue;
    const detail = `A source's "${field}" can read only response.status, response.headers and response.body.`;
    throw new FabricError('INVALID_EXPRESSION', appendPosition(detail, text, invalidUse.offset), { pointer });
  }
}

function listVariableUses(text: string, pointer: string): ReturnType<typeof compileExpression>['variableUses'] {
  try {
    return compileExpression(text).variableUses;
  } catch (error) {
    throw error instanceof ExpressionError
      ? new FabricError(error.code, error.message, { pointer, hint: error.hint })
      : error;
  }
}
