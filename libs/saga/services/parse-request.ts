import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Principal } from '#auth';
import type { CatalogSnapshot } from '#catalog';
import { FabricError, type ValidationIssue, MAX_ISSUES, throwIfInvalid } from '#errors';
import { isJsonObject, type Json, parseJson, stringifyJson } from '#json';
import { collectDtoIssues, hasField, isPathSegment, type DtoClass, findCaseInsensitive } from '#http/server';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import type { DefinitionReference, SagaRequest } from '../core/index.ts';
import { MAX_SAGA_ID_LENGTH, SagaRequestDto } from '../api/dto/requests.dto.ts';
import { STEP_OPERATION_NAMES, STEP_DTO_CLASSES, StepDto } from '../api/dto/steps.dto.ts';
import type { DefinitionFinder } from '../store/definition-lookup.ts';

/** The id of a step at this depth still fits a path parameter. */
const MAX_SUBSAGA_DEPTH = 10;

interface StepParsing {
  readonly issues: ValidationIssue[];
  readonly maxSteps: number;
  stepCount: number;
}

/** The catalog and the definitions as they will be once the changes that commit with a definition are stored. */
export interface ValidationDraft extends DefinitionFinder {
  readonly catalog: CatalogSnapshot;
}

export interface ParsedRequest {
  readonly request: SagaRequest;
  /** The issues of DTO validation. Planning adds its own, so that one response lists all issues. */
  readonly issues: readonly ValidationIssue[];
  /** The steps that are too invalid to plan. */
  readonly malformedStepIndexes?: ReadonlySet<number>;
  readonly definition?: DefinitionReference;
  /** The grants with which the steps of `definition` run. */
  readonly author?: Principal;
  /** The `sagaId` of the saga that the request reruns. */
  readonly rerunOf?: string;
  /** The name under which the request is being saved, if it is a definition. */
  readonly savedDefinitionName?: string;
  /** What the request is validated against, in place of what is stored. */
  readonly draft?: ValidationDraft;
  /** Whether a later submission supplies the parameters, as for a definition without a schedule. */
  readonly hasOpenParameters?: boolean;
}

/**
 * Validates a submitted saga against its DTOs. Throws only if planning cannot proceed, and otherwise returns the
 * issues.
 */
export function parseSagaRequest(body: unknown, maxSteps: number, dtoClass: DtoClass = SagaRequestDto): ParsedRequest {
  const issues: ValidationIssue[] = [];
  collectDtoIssues(dtoClass, body, '', issues);
  const steps = isJsonObject(body) ? (body.steps as Json[] | undefined) : undefined;
  if (!steps) throwIfInvalid(issues);
  const malformedStepIndexes = collectStepListIssues(steps!, '', 0, { issues, stepCount: 0, maxSteps });
  return { request: body as SagaRequest, issues, malformedStepIndexes };
}

/** Throws if `stepCount` exceeds the limit. `pointer` is that of the saga or subsaga whose steps were counted last. */
export function assertStepCount(stepCount: number, maxSteps: number, pointer: string): void {
  if (stepCount <= maxSteps) return;
  const countText = pointer === '' ? stepCount : `at least ${stepCount}`;
  throw new FabricError('LIMIT_EXCEEDED', `The saga has ${countText} steps, and the limit is ${maxSteps}.`, {
    pointer: pointer || '/steps',
    hint: 'The setting KIWI_MAX_STEPS raises it.',
  });
}

/** Throws if the subsaga at `pointer` is nested too deeply. An outermost subsaga has a `depth` of 1. */
export function assertSubsagaDepth(depth: number, pointer: string): void {
  if (depth <= MAX_SUBSAGA_DEPTH) return;
  throw new FabricError('LIMIT_EXCEEDED', `Subsagas can be nested at most ${MAX_SUBSAGA_DEPTH} deep.`, { pointer });
}

/** Returns the `sagaId` from the body or the Idempotency-Key header, if the caller sent either. */
export function getRequestedSagaId({ sagaId }: SagaRequest, idempotencyKey: string | undefined): string | undefined {
  if (sagaId !== undefined || idempotencyKey === undefined) return sagaId;
  if (isPathSegment(idempotencyKey, MAX_SAGA_ID_LENGTH)) return idempotencyKey;
  throw new FabricError(
    'INVALID_FIELD',
    `The Idempotency-Key header must have 1 to ${MAX_SAGA_ID_LENGTH} characters, and not be "." or "..".`,
  );
}

/** Compares two values as they would be stored. */
export async function isSameJson(first: object, second: object): Promise<boolean> {
  // The caller may just have parsed a large value.
  await yieldToEventLoop();
  const firstText = stringifyJson(first);
  await yieldIfLarge(firstText);
  const secondText = stringifyJson(second);
  if (firstText === secondText) return true;
  await yieldIfLarge(secondText);
  const firstValue = parseJson(firstText);
  await yieldIfLarge(firstText);
  const secondValue = parseJson(secondText);
  await yieldIfLarge(secondText);
  return isDeepStrictEqual(firstValue, secondValue);
}

async function yieldIfLarge(text: string): Promise<void> {
  if (text.length > MAX_UNRESERVED_BYTES) await yieldToEventLoop();
}

/** Adds the DTO issues of `steps` at any depth. Returns the indexes of those that are or contain a malformed step. */
function collectStepListIssues(steps: Json[], parentPointer: string, depth: number, parsing: StepParsing): Set<number> {
  const { issues } = parsing;
  assertSubsagaDepth(depth, parentPointer);
  assertStepCount((parsing.stepCount += steps.length), parsing.maxSteps, parentPointer);
  const malformedStepIndexes = new Set<number>();
  for (const [index, step] of steps.entries()) {
    if (issues.length >= MAX_ISSUES) throwIfInvalid(issues);
    const pointer = `${parentPointer}/steps/${index}`;
    if (!collectStepIssues(step, pointer, issues)) malformedStepIndexes.add(index);
    if (!isJsonObject(step)) steps[index] = {};
    else if (Array.isArray(step.steps) && collectStepListIssues(step.steps, pointer, depth + 1, parsing).size > 0)
      malformedStepIndexes.add(index);
  }
  return malformedStepIndexes;
}

/** Adds the DTO issues of `step` to `issues`, and returns whether the step can still be planned. */
function collectStepIssues(step: Json, stepPointer: string, issues: ValidationIssue[]): boolean {
  const operation = isJsonObject(step) ? findCaseInsensitive(STEP_OPERATION_NAMES, step.operation) : undefined;
  // Only the server sets this field. It is ignored, so that a saga's submission can be read and sent again.
  if (isJsonObject(step) && step.resolvedDefinition !== undefined) delete step.resolvedDefinition;
  const stepIssues: ValidationIssue[] = [];
  collectDtoIssues(operation ? STEP_DTO_CLASSES[operation] : StepDto, step, stepPointer, stepIssues);
  // Without a valid `operation`, a field that any operation has is not reported as unknown.
  for (const issue of stepIssues)
    if (operation || issue.code !== 'UNKNOWN_FIELD' || !isStepField(issue, stepPointer)) issues.push(issue);
  return stepIssues.every(({ code }) => code === 'UNKNOWN_FIELD');
}

function isStepField({ pointer }: ValidationIssue, stepPointer: string): boolean {
  return Object.values(STEP_DTO_CLASSES).some((dtoClass) => hasField(dtoClass, pointer.slice(stepPointer.length + 1)));
}
