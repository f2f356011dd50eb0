import { appendPointer, type ErrorCode, MAX_ISSUES, suggestClosestName, type ValidationIssue } from '#errors';
import { ExpressionError } from '#expression';
import { estimateJsonLength, isJsonObject, type Json, type JsonObject, listJsonKeys } from '#json';
import type { Step } from '../model/request.ts';
import { type EvaluationOptions, ExpressionEvaluator } from './expression-evaluator.ts';
import { getValueAtPath, parseReference } from './reference.ts';
import {
  NO_STEP,
  readSagaParameter,
  type ResolverContext,
  type RuntimeValueReader,
  UNRESOLVED,
} from './resolver-context.ts';

export { type ResolverContext, type RuntimeValueReader, UNRESOLVED };

/** References share their values in memory, so a small request could otherwise expand to gigabytes when it is sent. */
const MAX_REFERENCED_LENGTH = 128 * 1024 * 1024;
const MIN_CACHED_VALUE_COUNT = 1000;
/** Planning visits each value of a step three times. In the unit of `countPlanningCost`. */
const PLANNING_COST_PER_VALUE = 16;

/** Large values without references. Each item of a `forEach` would otherwise traverse them again. */
const constantValues = new WeakSet<object>();

/**
 * Resolves the references, expressions and parameters of one step, and collects validation issues. A step's request is
 * built with a resolver twice: at submission, with outputs `UNRESOLVED`, to validate it; and when it runs, to send it.
 */
export class ReferenceResolver {
  private referencedLength = 0;
  private visitedValueCount = 0;
  private evaluator?: ExpressionEvaluator;

  constructor(
    private readonly context: ResolverContext,
    private readonly stepIndex: number,
    private readonly readRuntimeValue: RuntimeValueReader,
    readonly issues: ValidationIssue[] = [],
    private readonly parent?: ReferenceResolver,
  ) {}

  /** The parameters of the saga, or of the subsaga that contains the step. */
  get scopeParameters(): JsonObject {
    return this.context.request.parameters ?? {};
  }

  get step(): Step {
    return this.context.request.steps[this.stepIndex]!;
  }

  /** Returns a resolver that shares `issues` and the limits of expressions, and has its own budget of `MAX_REFERENCED_LENGTH`. */
  fork(): ReferenceResolver {
    return new ReferenceResolver(this.context, this.stepIndex, this.readRuntimeValue, this.issues, this);
  }

  /** `pointer` is relative to the step. Pass an expensive `hint` as a function, since the issue may be discarded. */
  addIssue(code: ErrorCode, pointer: string, detail: string, hint?: string | (() => string | undefined)): void {
    if (this.issues.length >= MAX_ISSUES) return;
    this.issues.push({
      code,
      pointer: this.stepIndex === NO_STEP ? pointer : `/steps/${this.stepIndex}${pointer}`,
      detail,
      hint: typeof hint === 'function' ? hint() : hint,
    });
  }

  /** Counts work that costs as much as validating `length` referenced characters, so that planning yields in time. */
  countPlanningCost(length: number): void {
    if (this.context.usage) this.context.usage.referencedLength += length;
  }

  /** Returns the error message for a step that cannot be built at run time, or undefined if there is no issue. */
  formatFirstIssue(): string | undefined {
    const [issue] = this.issues;
    return issue && `${issue.detail} (at ${issue.pointer})`;
  }

  /** Returns `value` with each reference replaced. A referenced value is data, and is not searched for references. */
  resolve(value: Json, pointer: string): Json {
    if (typeof value !== 'object' || value === null || constantValues.has(value)) return value;
    const priorVisitedCount = this.visitedValueCount;
    const resolvedValue = this.resolveNested(value, pointer, []);
    const visitedCount = this.visitedValueCount - priorVisitedCount;
    if (visitedCount < MIN_CACHED_VALUE_COUNT) return resolvedValue;
    this.countPlanningCost(visitedCount * PLANNING_COST_PER_VALUE);
    if (resolvedValue === value) constantValues.add(value);
    return resolvedValue;
  }

  /** Evaluates the expression `text`. Returns undefined if it has an issue, or reads a value that is not known yet. */
  evaluateCondition(text: string, pointer: string, response?: EvaluationOptions['response']): boolean | undefined {
    const result = this.evaluateExpression(text, pointer, { isCondition: true, response });
    return result === UNRESOLVED ? undefined : (result as boolean);
  }

  /** Returns the value of `@name` or `{name}`: the step's parameter, or else the saga's. */
  resolveParameter(name: string, pointer: string): Json {
    const stepValue = getValueAtPath(this.step.parameters, [name]);
    if (this.referencedLength > MAX_REFERENCED_LENGTH) return UNRESOLVED;
    if (stepValue !== undefined)
      return this.countReferencedLength(this.resolve(stepValue, appendPointer('/parameters', name)), pointer);
    const { hasOpenParameters, request } = this.context;
    const sagaValue = hasOpenParameters ? UNRESOLVED : getValueAtPath(request.parameters, [name]);
    if (sagaValue !== undefined) return this.countReferencedLength(sagaValue, pointer);
    const getHint = (): string | undefined =>
      suggestClosestName(name, Object.keys({ ...this.step.parameters, ...request.parameters }));
    this.addIssue('UNKNOWN_PARAMETER', pointer, `Neither the step nor the saga has a parameter "${name}".`, getHint);
    return UNRESOLVED;
  }

  /** Copies only the arrays and objects that contain a reference. `path` leads from `pointer` to `value`. */
  private resolveNested(value: Json, pointer: string, path: (string | number)[]): Json {
    const isArray = Array.isArray(value);
    if (!isArray && !isJsonObject(value)) return value;
    const keys = isArray ? undefined : listJsonKeys(value);
    const members = value as JsonObject;
    if (keys?.length === 1 && keys[0] === '$literal') return members.$literal!;
    if (keys?.length === 1 && (keys[0] === '$from' || keys[0] === '$cel')) {
      if (this.referencedLength > MAX_REFERENCED_LENGTH) return UNRESOLVED;
      const referencePointer = path.reduce<string>(appendPointer, pointer);
      const resolved =
        keys[0] === '$from'
          ? this.resolveReference(members.$from!, referencePointer)
          : this.evaluateExpression(members.$cel!, referencePointer, {});
      return this.countReferencedLength(resolved, referencePointer);
    }
    const memberCount = (keys ?? (value as Json[])).length;
    this.visitedValueCount += memberCount;
    let copy: JsonObject | undefined;
    for (let index = 0; index < memberCount; index++) {
      const key = keys ? keys[index]! : index;
      const member = members[key]!;
      if (typeof member !== 'object') continue;
      path.push(key);
      const resolvedValue = this.resolveNested(member, pointer, path);
      path.pop();
      if (resolvedValue !== member) (copy ??= isArray ? (value.slice() as never) : { ...value })[key] = resolvedValue;
    }
    return copy ?? value;
  }

  private countReferencedLength(value: Json, pointer: string): Json {
    const length = estimateJsonLength(value);
    this.referencedLength += length;
    if (this.context.usage) this.context.usage.referencedLength += length;
    if (this.referencedLength <= MAX_REFERENCED_LENGTH) return value;
    const detail = `The references and parameters of this step expand to more than ${MAX_REFERENCED_LENGTH} characters.`;
    this.addIssue('LIMIT_EXCEEDED', pointer, detail);
    return UNRESOLVED;
  }

  private getEvaluator(): ExpressionEvaluator {
    this.evaluator ??= this.parent?.getEvaluator() ?? new ExpressionEvaluator(this.context, this.readRuntimeValue);
    return this.evaluator;
  }

  private evaluateExpression(text: Json, pointer: string, options: EvaluationOptions): Json {
    if (typeof text !== 'string') {
      this.addIssue('INVALID_EXPRESSION', pointer, '"$cel" takes the text of an expression.');
      return UNRESOLVED;
    }
    const result = this.getEvaluator().evaluateText(text, options);
    if (!(result instanceof ExpressionError)) return result;
    this.addIssue(result.code, pointer, result.message, result.hint);
    return UNRESOLVED;
  }

  private resolveReference(text: Json, pointer: string): Json {
    const reference = typeof text === 'string' ? parseReference(text) : undefined;
    if (typeof text !== 'string' || !reference) {
      const hint =
        'A reference is "parameters.NAME", "saga.id", "steps.ID.FIELD", "signalUrls.NAME" or, in a "forEach", "item".';
      this.addIssue('INVALID_REFERENCE', pointer, `${JSON.stringify(text)} is not a reference.`, hint);
      return UNRESOLVED;
    }
    if (reference.root === 'saga') return this.context.sagaId;
    if (reference.root !== 'parameters') {
      const value = this.readRuntimeValue(reference);
      if (value !== undefined) return value;
      const container =
        reference.root === 'steps'
          ? `the stored output of step "${reference.stepId}"`
          : reference.root === 'item'
            ? 'the item'
            : 'this saga';
      this.addIssue('INVALID_REFERENCE', pointer, `The reference "${text}" has no value in ${container}.`);
      return UNRESOLVED;
    }
    const value = readSagaParameter(this.context, reference.path);
    if (value !== undefined) return value;
    const { parameters = {} } = this.context.request;
    const getHint = (): string | undefined => suggestClosestName(reference.path[0]!, Object.keys(parameters));
    this.addIssue(
      'UNKNOWN_PARAMETER',
      pointer,
      `The reference "${text}" has no value in the saga's parameters.`,
      getHint,
    );
    return UNRESOLVED;
  }
}
