import { suggestClosestName } from '#errors';
import {
  compileExpression,
  type Expression,
  ExpressionError,
  Failure,
  MAX_WORK_UNITS,
  Timestamp,
  type Value,
  type VariableUse,
  WorkBudget,
} from '#expression';
import type { Json, JsonObject } from '#json';
import { bindVariables, MAX_STEP_EXPRESSION_LENGTH, type VariableTarget } from './expression-variables.ts';
import {
  containsUnresolved,
  readSagaParameter,
  type ResolverContext,
  type RuntimeValueReader,
  UNRESOLVED,
} from './resolver-context.ts';
import { readResponseVariable } from './response-variable.ts';

export interface EvaluationOptions {
  /** The result must be a bool. */
  readonly isCondition?: boolean;
  /** The value of the variable `response`, which is unknown without it. `UNRESOLVED` at planning. */
  readonly response?: JsonObject | typeof UNRESOLVED;
}

const EVALUATION_UNITS = 30;
const ERROR_UNITS = 1000;
const HINT_UNITS = 20_000;
const COMPILATION_UNITS_PER_CHARACTER = 25;
/** Converts work to the unit of `ResolverContext.usage`. */
const CHARACTERS_PER_UNIT = 4;

/** Thrown to end an evaluation that has read an `UNRESOLVED` value. */
const UNRESOLVED_READ = Symbol('unresolved read');

/** Evaluates the expressions of one step, which share one budget of work. */
export class ExpressionEvaluator {
  private readonly budget = new WorkBudget();
  private readonly texts = new Set<string>();
  private textLength = 0;
  private limitError?: ExpressionError;

  constructor(
    private readonly context: ResolverContext,
    private readonly readRuntimeValue: RuntimeValueReader,
  ) {}

  /** Returns `UNRESOLVED` if the result depends on a value that is not known yet. */
  evaluateText(text: string, options: EvaluationOptions): Json | ExpressionError {
    if (this.limitError) return this.limitError;
    const { budget, context } = this;
    const [priorUnits, priorTextLength] = [budget.usedUnits, this.textLength];
    try {
      budget.usedUnits += EVALUATION_UNITS;
      return this.evaluateExpression(this.compileText(text), options);
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      budget.usedUnits += ERROR_UNITS;
      if (budget.usedUnits > MAX_WORK_UNITS || this.textLength > MAX_STEP_EXPRESSION_LENGTH) this.limitError = error;
      return error;
    } finally {
      const compilationUnits = COMPILATION_UNITS_PER_CHARACTER * (this.textLength - priorTextLength);
      if (context.usage)
        context.usage.referencedLength += CHARACTERS_PER_UNIT * (budget.usedUnits - priorUnits + compilationUnits);
    }
  }

  private compileText(text: string): Expression {
    if (!this.texts.has(text)) this.textLength += text.length;
    this.texts.add(text);
    if (this.textLength <= MAX_STEP_EXPRESSION_LENGTH) return compileExpression(text);
    const detail = `The expressions of this step exceed ${MAX_STEP_EXPRESSION_LENGTH} characters in total.`;
    throw new ExpressionError('LIMIT_EXCEEDED', detail, text, 0);
  }

  private evaluateExpression(expression: Expression, { isCondition, response }: EvaluationOptions): Json {
    const { text, variableUses } = expression;
    const targets = bindVariables(expression);
    this.budget.usedUnits += variableUses.length;
    const responseUse = response === undefined && variableUses.find(({ name }) => name === 'response');
    if (responseUse) {
      const hint = 'Only a condition on a call or a poll has a "response".';
      throw new ExpressionError('INVALID_EXPRESSION', 'Unknown variable "response".', text, responseUse.offset, hint);
    }
    const readVariable = (use: VariableUse): Value | undefined => this.readVariable(use, targets.get(use)!, response);
    try {
      return expression[isCondition ? 'evaluateCondition' : 'evaluate'](readVariable, this.budget);
    } catch (error) {
      if (error !== UNRESOLVED_READ) throw error;
      this.checkParameterNames(expression);
      return UNRESOLVED;
    }
  }

  private readVariable(use: VariableUse, target: VariableTarget, response?: Json): Value | undefined {
    const value = this.readTarget(target, response);
    if (value === UNRESOLVED) throw UNRESOLVED_READ;
    if (this.context.hasUnresolvedParameters && containsUnresolved(value ?? null, this.budget)) throw UNRESOLVED_READ;
    if (value !== undefined)
      return use.name === 'now' || target.root === 'createdAt'
        ? Timestamp.fromEpochMilliseconds(value as number)
        : value;
    if (target.root === 'parameters' && !use.isOptional) throw this.createParameterFailure(use);
    return undefined;
  }

  private readTarget(target: VariableTarget, response?: Json): Json | undefined {
    const { context, budget } = this;
    switch (target.root) {
      case 'saga':
        return context.sagaId;
      case 'parameters':
        return readSagaParameter(context, target.path);
      case 'response':
        return response === UNRESOLVED ? response : readResponseVariable(response as JsonObject, target.path, budget);
      default:
        return this.readRuntimeValue(target, budget);
    }
  }

  /** For an expression that cannot be evaluated yet: rejects a missing parameter whose presence it does not test. */
  private checkParameterNames({ text, variableUses }: Expression): void {
    const { hasOpenParameters, request } = this.context;
    const uses = variableUses.filter(({ name }) => name === 'parameters');
    if (hasOpenParameters || uses.some(({ path }) => path.length === 0)) return;
    const testedNames = new Set(uses.filter(({ isOptional }) => isOptional).map(({ path }) => path[0]));
    const missingUse = uses.find(
      ({ path: [name] }) => !testedNames.has(name) && !Object.hasOwn(request.parameters ?? {}, name!),
    );
    if (!missingUse) return;
    const { code, detail, hint } = this.createParameterFailure(missingUse);
    throw new ExpressionError(code, detail, text, missingUse.offset, hint);
  }

  private createParameterFailure({ path }: VariableUse): Failure {
    const names = Object.keys(this.context.request.parameters ?? {});
    this.budget.usedUnits += HINT_UNITS + 8 * names.length;
    const hint = names.includes(path[0]!) ? undefined : suggestClosestName(path[0]!, names);
    const detail = `"parameters.${path.join('.')}" has no value in the saga's parameters.`;
    return new Failure(detail, 'UNKNOWN_PARAMETER', undefined, hint);
  }
}
