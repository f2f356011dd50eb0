import { Environment, ParseError } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import type { Json } from '#json';
import { Compiler } from './compiler.ts';
import { ExpressionError, Failure, throwLimitExceeded } from './errors.ts';
import type { Evaluator, VariableReader, VariableUse } from './evaluation.ts';
import { MAX_EXPRESSION_LENGTH, MAX_SYNTAX_DEPTH, MAX_SYNTAX_NODES, WorkBudget } from './limits.ts';
import { requireBool } from './operators.ts';
import { convertToJson, type Value } from './values.ts';

/** Compiled closures take up to about 200 bytes for each character of their text. */
const MAX_CACHED_CHARACTERS = 128 * 1024;

const expressionCache = new LRUCache<string, Expression>({
  maxSize: MAX_CACHED_CHARACTERS,
  sizeCalculation: (_, text) => text.length,
});
let environment: Environment | undefined;

/** A compiled CEL expression. Its methods throw an `ExpressionError`, or whatever `readVariable` throws. */
export class Expression {
  constructor(
    readonly text: string,
    /** Every use of a free variable, including those in a branch that is never taken. */
    readonly variableUses: readonly VariableUse[],
    private readonly evaluator: Evaluator,
  ) {}

  evaluate(readVariable: VariableReader, budget = new WorkBudget()): Json {
    return this.evaluateAndConvert(readVariable, budget, (value) => convertToJson(value, budget));
  }

  evaluateCondition(readVariable: VariableReader, budget = new WorkBudget()): boolean {
    return this.evaluateAndConvert(readVariable, budget, (value) => requireBool(value, 0));
  }

  private evaluateAndConvert<Result>(
    readVariable: VariableReader,
    budget: WorkBudget,
    convert: (value: Value) => Result,
  ): Result {
    try {
      return convert(this.evaluator({ readVariable, budget, variableValues: [], localValues: [] }));
    } catch (error) {
      throw toExpressionError(error, this.text);
    }
  }
}

/** Throws an `ExpressionError` for a syntax error, an unknown function or an exceeded limit. */
export function compileExpression(text: string): Expression {
  let expression = expressionCache.get(text);
  if (expression) return expression;
  try {
    if (text.length > MAX_EXPRESSION_LENGTH)
      throwLimitExceeded(`The expression exceeds ${MAX_EXPRESSION_LENGTH} characters.`);
    environment ??= new Environment({
      enableOptionalTypes: true,
      limits: { maxAstNodes: MAX_SYNTAX_NODES, maxDepth: MAX_SYNTAX_DEPTH },
    });
    const compiler = new Compiler();
    const evaluator = compiler.compileNode(environment.parse(text).ast);
    expression = new Expression(text, compiler.variableUses, evaluator);
  } catch (error) {
    throw toExpressionError(error, text);
  }
  expressionCache.set(text, expression);
  return expression;
}

function toExpressionError(error: unknown, text: string): unknown {
  if (error instanceof Failure)
    return new ExpressionError(error.code, error.detail, text, error.offset ?? 0, error.hint);
  if (!(error instanceof ParseError)) return error;
  const code = error.code === 'limit_exceeded' ? 'LIMIT_EXCEEDED' : 'INVALID_EXPRESSION';
  return new ExpressionError(code, `Syntax error: ${error.summary}`, text, error.range?.start ?? 0);
}
