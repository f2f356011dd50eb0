import { appendPointer } from '#errors';
import { appendPosition, compileExpression, ExpressionError } from '#expression';
import { isJsonObject, type Json, type JsonObject, listJsonKeys } from '#json';
import type { Step } from '../model/request.ts';
import { bindVariables, MAX_STEP_EXPRESSION_LENGTH, type VariableTarget } from './expression-variables.ts';
import { isIndirect, parseReference, type RuntimeReference } from './reference.ts';

// Finds references by syntax alone, for the planner. Text that is not a valid reference or expression is skipped here,
// and reported by `ReferenceResolver`.

/** One occurrence of a reference in a step. */
export interface ReferenceUse {
  readonly reference: Extract<RuntimeReference, { root: 'steps' | 'outcomes' | 'item' | 'index' | 'signalUrls' }>;
  /** The keys that lead from the step to the reference. The first is a field of the step. */
  readonly location: readonly (string | number)[];
  /** Set for a variable of an expression. `isOptional` means that the expression accepts a missing value. */
  readonly variable?: { readonly text: string; readonly offset: number; readonly isOptional: boolean };
}

/** A field that holds the text of an expression directly, without `$cel`. */
export interface ConditionField {
  readonly location: readonly string[];
  readonly text: string;
}

/** Returns the location of `use` as a JSON Pointer, relative to its step. */
export function formatPointer({ location }: ReferenceUse): string {
  return location.reduce<string>(appendPointer, '');
}

/** Returns the `detail` of an issue with `use`, with its position if it is in an expression. */
export function formatUseDetail({ variable }: ReferenceUse, detail: string): string {
  return variable ? appendPosition(detail, variable.text, variable.offset) : detail;
}

/** Lists the references to steps and items in `when`, `forEach`, `parameters`, `fieldLists` and `conditions`, in order. */
export function listStepReferences(
  step: Step,
  fieldLists: readonly (readonly string[])[],
  conditions?: readonly ConditionField[],
): ReferenceUse[] {
  const collector = new ReferenceCollector();
  const { when, forEach, parameters } = step;
  if (typeof when === 'string') {
    collector.collectExpression(when, ['when']);
  } else if (when) {
    // Each key of `when` is a reference.
    for (const [key, value] of Object.entries(when)) {
      collector.collectValue({ $from: key }, ['when', key]);
      collector.collectValue(value, ['when', key]);
    }
  }
  if (forEach !== undefined) collector.collectValue(forEach, ['forEach']);
  if (parameters && isIndirect(parameters)) {
    collector.collectValue(parameters, ['parameters']);
  } else if (parameters) {
    for (const [name, value] of Object.entries(parameters)) collector.collectValue(value, ['parameters', name]);
  }
  for (const fields of fieldLists) {
    for (const field of fields) {
      const value = (step as unknown as JsonObject)[field];
      if (typeof value === 'object' && field !== 'parameters') collector.collectValue(value, [field]);
    }
  }
  if (conditions) for (const { text, location } of conditions) collector.collectExpression(text, location);
  return collector.uses;
}

/** Lists the references to steps and items in `value`, which is the value of `field`. */
export function listValueReferences(value: Json, field: string): ReferenceUse[] {
  const collector = new ReferenceCollector();
  collector.collectValue(value, [field]);
  return collector.uses;
}

class ReferenceCollector {
  readonly uses: ReferenceUse[] = [];
  private keysByText?: Map<string, Set<string>>;
  private textLength = 0;

  /** `path` leads from the step to `value`. */
  collectValue(value: Json | undefined, path: (string | number)[]): void {
    const isArray = Array.isArray(value);
    if (!isArray && !isJsonObject(value)) return;
    const keys = isArray ? undefined : listJsonKeys(value);
    const members = value as JsonObject;
    if (keys?.length === 1 && keys[0] === '$literal') return;
    if (keys?.length === 1 && keys[0] === '$from') {
      const reference = typeof members.$from === 'string' ? parseReference(members.$from) : undefined;
      if (reference && isListed(reference)) this.uses.push({ reference, location: path.slice() });
      return;
    }
    if (keys?.length === 1 && keys[0] === '$cel') {
      if (typeof members.$cel === 'string') this.collectExpression(members.$cel, path.slice());
      return;
    }
    const memberCount = (keys ?? (value as Json[])).length;
    for (let index = 0; index < memberCount; index++) {
      const key = keys ? keys[index]! : index;
      if (typeof members[key] !== 'object') continue;
      path.push(key);
      this.collectValue(members[key], path);
      path.pop();
    }
  }

  collectExpression(text: string, location: ReferenceUse['location']): void {
    if (this.textLength > MAX_STEP_EXPRESSION_LENGTH) return;
    // A text that one field repeats, as in each row of a payload, has the same references each time.
    const key = `${location[0]}/${location[0] === 'parameters' ? location[1] : ''}`;
    const keys = (this.keysByText ??= new Map()).getOrInsertComputed(text, () => {
      this.textLength += text.length;
      return new Set();
    });
    if (keys.has(key)) return;
    keys.add(key);
    try {
      for (const [{ offset, isOptional }, reference] of bindVariables(compileExpression(text)))
        if (isListed(reference)) this.uses.push({ reference, location, variable: { text, offset, isOptional } });
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
    }
  }
}

function isListed(target: VariableTarget): target is ReferenceUse['reference'] {
  const { root } = target;
  return root === 'steps' || root === 'outcomes' || root === 'item' || root === 'index' || root === 'signalUrls';
}
