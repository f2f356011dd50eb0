import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Principal } from '#auth';
import { Catalog } from '#catalog';
import { FabricError } from '#errors';
import { type Json, type JsonObject, stringifyJson } from '#json';
import { Settings } from '#runtime';
import {
  buildGapReports,
  cancelSaga,
  createMessageMasker,
  maskError,
  flattenSteps,
  getSignalName,
  getStepId,
  listDependentIssues,
  isConflictRetryRunning,
  isRetryRunning,
  stopRetries,
  type SagaStateMachine,
  type Repair,
  repairGap,
  repairMatchedGap,
  deliverSignal,
  listStepsAwaitingSignal,
  listUndoIssues,
} from '../core/index.ts';
import { RepairDto } from '../api/dto/requests.dto.ts';
import type { BulkMatch } from '../store/bulk-operation.repository.ts';
import { computeConflictDigest } from '../worker/executors/conflict-digest.ts';
import { MAX_SMALL_OUTPUT_LENGTH } from '../worker/output-budget.ts';
import type { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { SagaReadService, createSagaNotFoundError, getStepIndex } from './saga-read.service.ts';
import { type SagaResponse, withResultFields } from './saga-response.ts';
import { SagaResultService } from './saga-result.service.ts';

/** How long a repair waits for a running retry of its step, whose outcome it cannot override. */
const RUNNING_RETRY_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 50;

/** A transition that is repeated for as long as it returns `postponed`. */
type Transition = (machine: SagaStateMachine) => 'postponed' | void;

/** Cancels, signals and repairs existing sagas. */
@Injectable()
export class SagaControlService {
  constructor(
    private readonly reader: SagaReadService,
    private readonly sagas: SagaInstanceCache,
    private readonly results: SagaResultService,
    private readonly catalog: Catalog,
    private readonly settings: Settings,
  ) {}

  cancelSaga(sagaId: string, caller: Principal, waitMs: number): Promise<SagaResponse> {
    return this.applyAndWait(sagaId, caller, waitMs, createCancelTransition(caller.name));
  }

  async deliverSignal(
    sagaId: string,
    name: string,
    body: Json,
    caller: Principal,
    waitMs: number,
  ): Promise<SagaResponse> {
    const transition = this.createSignalTransition(name, body, caller.name);
    let isSignalIgnored = false;
    const response = await this.applyAndWait(sagaId, caller, waitMs, (machine) => {
      isSignalIgnored = machine.state.signals.has(name);
      transition(machine);
    });
    return isSignalIgnored ? withResultFields(response, { isSignalIgnored }) : response;
  }

  /** Returns the transition that checks the size of a signal and delivers it. `by` names its sender in the history. */
  createSignalTransition(name: string, body: Json, by: string): (machine: SagaStateMachine) => void {
    const byteCount = measureJsonBytes(body);
    return (machine) => {
      this.assertSignalFits(machine, name, byteCount);
      deliverSignal(machine, name, body, by);
    };
  }

  repairGap(
    sagaId: string,
    stepId: string,
    { action, note, output, expectedDetails }: RepairDto,
    caller: Principal,
    waitMs: number,
  ): Promise<SagaResponse> {
    if (output && action !== 'applied') {
      throw new FabricError('INVALID_FIELD', '"output" is allowed only with the action "applied".', {
        pointer: '/output',
      });
    }
    if (expectedDetails && action !== 'force') {
      throw new FabricError('INVALID_FIELD', '"expectedDetails" is allowed only with the action "force".', {
        pointer: '/expectedDetails',
      });
    }
    const deadline = performance.now() + RUNNING_RETRY_TIMEOUT_MS;
    const transition: Transition = (machine) => {
      const stepIndex = getStepIndex(machine.saga, stepId);
      const mustWait = action === 'stop_retrying' ? isRetryRunning : isConflictRetryRunning;
      if (mustWait(machine, stepIndex) && performance.now() < deadline) return 'postponed';
      if (action === 'applied') this.assertOutputComplete(machine, stepIndex, output);
      const conflictDigest = expectedDetails && confirmConflict(machine, stepIndex, expectedDetails);
      if (action === 'stop_retrying') stopRetries(machine, stepIndex, { by: caller.name, note });
      else repairGap(machine, stepIndex, { action, by: caller.name, note }, output, conflictDigest);
      return undefined;
    };
    const details = { stepId, action };
    return this.applyAndWait(sagaId, caller, waitMs, (machine) =>
      machine.runOperatorAction({ action: 'saga_repaired', by: caller.name, details }, transition),
    );
  }

  /** Cancels a saga that a bulk operation matched. */
  cancelMatch(match: BulkMatch, { by, note }: Omit<Repair, 'action'>): Promise<void> {
    return this.applyToMatch(match, createCancelTransition(by, note));
  }

  /** Repairs a gap that a bulk operation matched, unless that operation has already done so. */
  repairMatch(match: BulkMatch, repair: Repair & { bulkOperationId: string }): Promise<void> {
    const gap = match.gap!;
    const deadline = performance.now() + RUNNING_RETRY_TIMEOUT_MS;
    const { action, by, bulkOperationId } = repair;
    return this.applyToMatch(match, (machine) => {
      if (isConflictRetryRunning(machine, gap.stepIndex) && performance.now() < deadline) return 'postponed';
      const details = { stepId: getStepId(machine.saga, gap.stepIndex), action, bulkOperationId };
      return machine.runOperatorAction({ action: 'saga_repaired', by, details }, () =>
        repairMatchedGap(machine, gap, repair),
      );
    });
  }

  /**
   * Throws if the signal exceeds a size limit. Each step that waits for the signal stores a copy as its output, and a
   * signal is never truncated.
   */
  private assertSignalFits(machine: SagaStateMachine, name: string, byteCount: number): void {
    const { maxResponseBytes, maxSagaOutputBytes } = this.settings;
    const { signals } = machine.state;
    let totalBytes = byteCount * listStepsAwaitingSignal(machine, name).length;
    if (totalBytes > maxResponseBytes) {
      const detail = `The signal "${name}" adds ${totalBytes} bytes to the outputs of the steps that wait for it; the limit is ${maxResponseBytes}.`;
      throw createTooLargeError(detail, 'KIWI_MAX_RESPONSE_BYTES');
    }
    if (byteCount <= MAX_SMALL_OUTPUT_LENGTH || signals.has(name)) return;
    for (const step of flattenSteps(machine.saga.request.steps)) {
      const signalName = getSignalName(step);
      if (signalName !== undefined && signals.has(signalName)) totalBytes += measureJsonBytes(signals.get(signalName)!);
    }
    if (totalBytes > maxSagaOutputBytes) {
      const detail = `The saga's signals would add ${totalBytes} bytes to the outputs of its steps; the limit is ${maxSagaOutputBytes}.`;
      throw createTooLargeError(detail, 'KIWI_MAX_SAGA_OUTPUT_BYTES');
    }
  }

  /**
   * Throws if `output` lacks a value that the step's undo or a later step refers to. The output cannot be changed once
   * the step counts as applied.
   */
  private assertOutputComplete(
    machine: SagaStateMachine,
    stepIndex: number,
    declaredOutput: JsonObject | undefined,
  ): void {
    const { saga, state, isPastPivot } = machine;
    const { action, isFailureIgnored } = state.steps[stepIndex]!;
    if (action.status !== 'unknown' && !(action.isNoOp && action.inDoubtState)) return;
    const output = declaredOutput ?? (action.isNoOp ? action.output! : {});
    const isFinal = isPastPivot || saga.plan[stepIndex]!.pivot;
    // A saga that paused at this step continues from it, and can still be undone later.
    const isPaused = saga.request.onFailure === 'pause' && !isFailureIgnored && !machine.isAborted(stepIndex);
    const [dependentIssue] = isFinal || isPaused ? listDependentIssues(saga, state, stepIndex, output) : [];
    const [undoIssue] = isFinal ? [] : listUndoIssues(saga, state, stepIndex, output, this.catalog.current);
    const issue = dependentIssue ?? undoIssue;
    if (!issue) return;
    const detail = `${dependentIssue ? 'A later step' : "The step's undo"} needs more "output". ${issue.detail}`;
    throw new FabricError('INVALID_FIELD', detail, { pointer: '/output' });
  }

  private async applyToMatch({ id, sagaId }: BulkMatch, transition: Transition): Promise<void> {
    const isFound = await this.sagas.withInstance(id, (instance) =>
      commitTransition(instance, transition).then(() => true),
    );
    if (!isFound) throw createSagaNotFoundError(sagaId);
  }

  /** Commits `transition`, and then waits up to `waitMs` for the saga's result. */
  private async applyAndWait(
    sagaId: string,
    caller: Principal,
    waitMs: number,
    transition: Transition,
  ): Promise<SagaResponse> {
    const instance = await this.sagas.acquire(await this.reader.getInternalId(sagaId, caller), Infinity);
    if (!instance) throw createSagaNotFoundError(sagaId);
    try {
      await commitTransition(instance, transition);
    } catch (error) {
      this.sagas.release(instance);
      throw error;
    }
    return this.results.waitForResult(instance, waitMs);
  }
}

/** Returns the digest of the step's conflict, if it has one. Throws if its rows differ from those of `expectedDetails`. */
function confirmConflict(
  { saga, state }: SagaStateMachine,
  stepIndex: number,
  expectedDetails: JsonObject,
): string | undefined {
  const { gap } = state.steps[stepIndex]!;
  if (gap?.reason !== 'conflict') return undefined;
  const stepId = getStepId(saga, stepIndex);
  // The caller has read the report, in which sensitive values are masked.
  const report = buildGapReports(saga, state).find((candidate) => candidate.stepId === stepId)!;
  if (computeConflictDigest(report.details) === computeConflictDigest(expectedDetails))
    return computeConflictDigest(gap.details);
  throw new FabricError(
    'PRECONDITION_FAILED',
    `The rows in the gap of step "${stepId}" differ from "expectedDetails".`,
    {
      hint: 'Read the gap again, and check its current values.',
      pointer: '/expectedDetails',
    },
  );
}

function createCancelTransition(by: string, note?: string): Transition {
  return (machine) => machine.runOperatorAction({ action: 'saga_cancelled', by }, () => cancelSaga(machine, by, note));
}

async function commitTransition(instance: SagaInstance, transition: Transition): Promise<void> {
  const throwMaskedError = (error: unknown): never => {
    throw error instanceof FabricError ? maskError(error, createMessageMasker(instance.saga, instance.state)) : error;
  };
  while ((await instance.applyTransition(transition).catch(throwMaskedError)) === 'postponed') {
    await sleep(POLL_INTERVAL_MS);
    await instance.refresh();
  }
}

function measureJsonBytes(body: Json): number {
  return Buffer.byteLength(stringifyJson(body));
}

function createTooLargeError(detail: string, setting: string): FabricError {
  return new FabricError('BODY_TOO_LARGE', detail, { hint: `The setting ${setting} raises the limit.` });
}
