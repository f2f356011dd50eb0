import type { Guarantee, ResponseConditions } from '#connector';
import { parseInstant } from '#json';
import type { JsonObject } from '#json';
import type { Callbacks } from './callbacks.ts';
import type { CatalogView } from './catalog-view.ts';
import { getChildSaga, type SagaRequest, type Step } from './request.ts';
import type { SagaState, TaskName } from './state.ts';

/** How a step is undone. `not_needed` is for a step without an effect, and `none` for one whose effect remains. */
export type CompensationKind =
  'automatic' | 'sql' | 'procedure' | 'restcall' | 'job' | 'publish' | 'not_needed' | 'none';

/** The planner's decisions about a step. They are stored, so later changes to the catalog cannot alter them. */
export interface PlannedStep {
  /** The steps that this step depends on, by `dependsOn` or by reference. */
  readonly dependencyIndexes: readonly number[];
  /** The name of its data source. Absent for a step that sends nothing, or calls an unregistered URL. */
  readonly source?: string;
  /** For a step with a `source`: the origin of each of its requests that goes to no registered source. */
  readonly unregisteredOrigins?: { readonly action?: string; readonly undo?: string };
  /** If several sources point at one database: the name of the first, under which all their writes are ordered. */
  readonly database?: string;
  readonly table?: string;
  /** For a write to a table that has a key: the table's name at the source, followed by its key columns. */
  readonly tableAndKeyColumns?: readonly string[];
  readonly compensationTable?: string;
  /** The tables and virtual tables that the step's statement reads. */
  readonly queriedTables?: readonly string[];
  /** The part of the catalog that the step's statement sees. All that is shared, if absent. */
  readonly catalogGrants?: CatalogView['grants'];
  readonly guarantee: Guarantee;
  readonly compensation: CompensationKind;
  /** The compensation reads the step's own output, so it cannot be built while the outcome is unknown. */
  readonly undoNeedsOutput?: true;
  /** The service rejects an action request that arrives after its compensation. */
  readonly rejectsLateRequests?: true;
  /** The conditions that the step's source had at submission. The step's own take precedence. */
  readonly defaultConditions?: ResponseConditions;
  readonly pivot?: true;
  /** `when` is evaluated for each item, not once for the `forEach` step. */
  readonly whenReadsItem?: true;
  /** For a `forEach` step that has fanned out: the range of its items in the plan. */
  readonly items?: { readonly firstIndex: number; readonly count: number };
  /** For an item: the index of its `forEach` step in the plan, and its own index in the `forEach` array. */
  readonly item?: { readonly parentIndex: number; readonly index: number };
  /** For a subsaga: the plan of its steps, whose `dependencyIndexes` refer to this array. */
  readonly childPlan?: readonly PlannedStep[];
  /** For an optional subsaga: its failure undoes only its own steps. */
  readonly isUndoScope?: true;
  /** For a subsaga that has started: the range of its steps in the plan. */
  readonly children?: { readonly firstIndex: number; readonly count: number };
  /** For a step of a subsaga, and for its items: the index of the subsaga in the plan, and its own index in `steps`. */
  readonly child?: { readonly parentIndex: number; readonly index: number };
  /** The index of the innermost optional subsaga that contains the step. */
  readonly scopeIndex?: number;
  /** In a run of a saga test: the action sends nothing, and either fails or gets this output. */
  readonly testOverride?: 'fail' | { readonly output: JsonObject };
}

export const INJECTED_FAILURE_MESSAGE = 'A saga test made this step fail before its effect.';

/** The saved definition that a saga runs. */
export interface DefinitionReference {
  readonly name: string;
  readonly version: number;
  /** The request body that started the run, without its parameters, and with its `webhookUrl` masked. */
  readonly submitted: object;
}

/** A saga's request and plan. After submission, only `expandPlan` extends it. */
export interface PlannedSaga {
  /** The internal id, a version 7 UUID. Receipts and idempotency keys are derived from it. */
  readonly id: string;
  /** The id that API clients see. It is unique within `team`. */
  readonly sagaId: string;
  /** Absent for the team `default`. */
  readonly team?: string;
  readonly createdAt: number;
  /** The catalog version that the saga was planned against. No step runs against an older version. */
  readonly catalogVersion: number;
  readonly request: SagaRequest;
  readonly definition?: DefinitionReference;
  /** The `sagaId` of the compensated saga that this one reruns. */
  readonly rerunOf?: string;
  /** The name of the API key that submitted the saga. Absent if release 0.1.0 stored it. */
  readonly submittedBy?: string;
  readonly callbacks?: Callbacks;
  /** The key that encrypts the log. A saga has one if its request or a subsaga's definition has `sensitive`. */
  readonly dataKey?: Uint8Array;
  /** The distinct names that `request.locks` resolved to. Absent if there are none. */
  readonly lockNames?: readonly string[];
  /** The W3C Trace Context of the submission. */
  readonly trace?: { readonly traceparent: string; readonly tracestate?: string };
  /** The steps of the request, in order, followed by the items and the steps of subsagas as they were added. */
  readonly plan: readonly PlannedStep[];
}

const COMPENSATION_TRAITS: Record<CompensationKind, { isIdempotent: boolean; callsService: boolean }> = {
  automatic: { isIdempotent: false, callsService: false },
  sql: { isIdempotent: false, callsService: false },
  procedure: { isIdempotent: false, callsService: false },
  restcall: { isIdempotent: true, callsService: true },
  job: { isIdempotent: true, callsService: true },
  publish: { isIdempotent: true, callsService: true },
  not_needed: { isIdempotent: false, callsService: false },
  none: { isIdempotent: false, callsService: false },
};

/** Whether the compensation is safe without a receipt: to repeat, and to send when the action was not applied. */
export function isCompensationIdempotent({ compensation }: PlannedStep): boolean {
  return COMPENSATION_TRAITS[compensation].isIdempotent;
}

export function isCompensatedByService({ compensation }: PlannedStep): boolean {
  return COMPENSATION_TRAITS[compensation].callsService;
}

export function hasSensitiveValues({ dataKey }: PlannedSaga): boolean {
  return dataKey !== undefined;
}

/** Returns the step as submitted. For an item, that is its `forEach` step. */
export function getStep(saga: PlannedSaga, stepIndex: number): Step {
  const { item, child } = saga.plan[stepIndex]!;
  if (child) return getChildSaga(getStep(saga, child.parentIndex))!.steps[child.index]!;
  return saga.request.steps[item?.parentIndex ?? stepIndex]!;
}

/** Returns the id that API clients see: `charge`, `charge[2]` for an item, or `pay/charge` in a subsaga. */
export function getStepId(saga: PlannedSaga, stepIndex: number): string {
  const { item, child } = saga.plan[stepIndex]!;
  const { id } = getStep(saga, stepIndex);
  const localId = item ? `${id}[${item.index}]` : id;
  return child ? `${getStepId(saga, child.parentIndex)}/${localId}` : localId;
}

/** Returns the step indexes of the items of a `forEach` step. */
export function listItemSteps({ plan }: PlannedSaga, parentIndex: number): number[] {
  const { firstIndex = 0, count = 0 } = plan[parentIndex]!.items ?? {};
  return Array.from({ length: count }, (_, index) => firstIndex + index);
}

/** Webhooks have their own queue, so that an unresponsive receiver delays no step. No source can have this name. */
export const WEBHOOK_QUEUE_KEY = '(webhooks)';

/** Returns the key of the queue that runs a task: its source's name, or undefined if it calls no registered source. */
export function getQueueKey({ plan }: PlannedSaga, { stepIndex, phase }: TaskName): string | undefined {
  if (phase === 'webhook') return WEBHOOK_QUEUE_KEY;
  const { source, unregisteredOrigins } = plan[stepIndex]!;
  return unregisteredOrigins?.[phase] === undefined ? source : undefined;
}

export function getStartTime({ createdAt, request: { startAt } }: PlannedSaga): number {
  return startAt === undefined ? createdAt : Math.max(createdAt, parseInstant(startAt));
}

export function hasDelayedStart(saga: PlannedSaga): boolean {
  return getStartTime(saga) > saga.createdAt;
}

/** Returns Infinity for a saga without `timeoutMs`. */
export function getDeadline(saga: PlannedSaga): number {
  return getStartTime(saga) + (saga.request.timeoutMs ?? Infinity);
}

/** Returns Infinity for a saga without `lockTimeoutMs`. */
export function getLockDeadline(saga: PlannedSaga): number {
  return getStartTime(saga) + (saga.request.lockTimeoutMs ?? Infinity);
}

/** Whether the saga has requested its locks, and has neither acquired them nor been aborted. */
export function isAwaitingLocks(saga: PlannedSaga, state: SagaState): boolean {
  if (!saga.lockNames || state.locksAcquiredAt !== undefined || state.abortReason !== undefined) return false;
  return state.hasStarted ?? !hasDelayedStart(saga);
}

/** Returns a name that is equal for all steps that write to the same database. */
export function getDatabaseKey({ database, source }: PlannedStep): string | undefined {
  return database ?? source;
}
