import type { Guarantee } from '#connector';
import { type JsonObject, parseJson, stringifyJson } from '#json';
import type { PlannedSaga, PlannedStep, SagaRequest } from '../core/index.ts';
import type { WithAllKeys } from './codec-types.ts';

// Version 0 of a log, which has the saga's request and plan. The rules in log-codec.ts apply.

/** A `PlannedStep`. The fields that locate a step in a `forEach` or a subsaga are not stored: replay sets them. */
interface StoredPlannedStep {
  readonly source?: string;
  readonly database?: string;
  /** `tableAndKeyColumns` */
  readonly rowsBy?: readonly string[];
  readonly table?: string;
  readonly compensationTable?: string;
  readonly queriedTables?: readonly string[];
  readonly catalogGrants?: { readonly team?: string; readonly sources?: readonly string[] };
  readonly unregisteredOrigins?: { readonly action?: string; readonly undo?: string };
  readonly guarantee: Guarantee;
  readonly compensation: 'automatic' | 'sql' | 'procedure' | 'restcall' | 'job' | 'publish' | 'not_needed' | 'none';
  readonly rejectsLateRequests?: true;
  readonly defaultConditions?: {
    readonly successWhen?: string;
    readonly compensationSuccessWhen?: string;
    readonly retryWhen?: string;
  };
  /** `dependencyIndexes` */
  readonly needs: readonly number[];
  readonly undoNeedsOutput?: true;
  readonly whenReadsItem?: true;
  readonly pivot?: true;
  readonly childPlan?: readonly StoredPlannedStep[];
  readonly isUndoScope?: true;
  readonly testOverride?: 'fail' | { readonly output: JsonObject };
}

/** An `InitialLogEntry`: version 0 of a log. */
interface StoredInitialLogEntry {
  readonly sagaId: string;
  readonly team?: string;
  readonly createdAt: number;
  readonly catalogVersion: number;
  /** Has the keys of the request body, which the HTTP API fixes. */
  readonly request: SagaRequest;
  readonly definition?: { readonly name: string; readonly version: number; readonly submitted: object };
  readonly rerunOf?: string;
  readonly by?: string;
  readonly trace?: { readonly traceparent: string; readonly tracestate?: string };
  readonly lockNames?: readonly string[];
  readonly plan: readonly StoredPlannedStep[];
  /** `encryptedSecrets`. Must be the last key: database/key-rotation matches it at the end of the text. */
  readonly sealedHeaders?: string;
}

/** A saga as it was submitted and planned. The secrets in its `request` are masked. */
export interface InitialLogEntry extends Omit<PlannedSaga, 'dataKey' | 'id' | 'callbacks'> {
  readonly encryptedSecrets?: string;
}

export function encodeInitialLogEntry(entry: InitialLogEntry): string {
  return stringifyJson({
    sagaId: entry.sagaId,
    team: entry.team,
    createdAt: entry.createdAt,
    catalogVersion: entry.catalogVersion,
    request: entry.request,
    definition: entry.definition,
    rerunOf: entry.rerunOf,
    by: entry.submittedBy,
    trace: entry.trace,
    lockNames: entry.lockNames,
    plan: entry.plan.map(encodePlannedStep),
    sealedHeaders: entry.encryptedSecrets,
  } satisfies WithAllKeys<StoredInitialLogEntry>);
}

export function decodeInitialLogEntry(text: string): InitialLogEntry {
  const storedEntry = parseJson(text) as unknown as StoredInitialLogEntry;
  return {
    sagaId: storedEntry.sagaId,
    team: storedEntry.team,
    createdAt: storedEntry.createdAt,
    catalogVersion: storedEntry.catalogVersion,
    request: storedEntry.request,
    definition: storedEntry.definition,
    rerunOf: storedEntry.rerunOf,
    submittedBy: storedEntry.by,
    trace: storedEntry.trace,
    lockNames: storedEntry.lockNames,
    plan: storedEntry.plan.map(decodePlannedStep),
    encryptedSecrets: storedEntry.sealedHeaders,
  } satisfies WithAllKeys<InitialLogEntry>;
}

function encodePlannedStep(step: PlannedStep): WithAllKeys<StoredPlannedStep> {
  return {
    source: step.source,
    database: step.database,
    rowsBy: step.tableAndKeyColumns,
    table: step.table,
    compensationTable: step.compensationTable,
    queriedTables: step.queriedTables,
    catalogGrants: step.catalogGrants,
    unregisteredOrigins: step.unregisteredOrigins,
    guarantee: step.guarantee,
    compensation: step.compensation,
    rejectsLateRequests: step.rejectsLateRequests,
    defaultConditions: step.defaultConditions,
    needs: step.dependencyIndexes,
    undoNeedsOutput: step.undoNeedsOutput,
    whenReadsItem: step.whenReadsItem,
    pivot: step.pivot,
    childPlan: step.childPlan?.map(encodePlannedStep),
    isUndoScope: step.isUndoScope,
    testOverride: step.testOverride,
  };
}

function decodePlannedStep(storedStep: StoredPlannedStep): PlannedStep {
  return {
    source: storedStep.source,
    database: storedStep.database,
    tableAndKeyColumns: storedStep.rowsBy,
    table: storedStep.table,
    compensationTable: storedStep.compensationTable,
    queriedTables: storedStep.queriedTables,
    catalogGrants: storedStep.catalogGrants,
    unregisteredOrigins: storedStep.unregisteredOrigins,
    guarantee: storedStep.guarantee,
    compensation: storedStep.compensation,
    rejectsLateRequests: storedStep.rejectsLateRequests,
    defaultConditions: storedStep.defaultConditions,
    dependencyIndexes: storedStep.needs,
    undoNeedsOutput: storedStep.undoNeedsOutput,
    whenReadsItem: storedStep.whenReadsItem,
    pivot: storedStep.pivot,
    childPlan: storedStep.childPlan?.map(decodePlannedStep),
    isUndoScope: storedStep.isUndoScope,
    testOverride: storedStep.testOverride,
  } satisfies WithAllKeys<Omit<PlannedStep, 'items' | 'item' | 'children' | 'child' | 'scopeIndex'>>;
}
