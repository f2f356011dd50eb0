import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Principal } from '#auth';
import { Catalog } from '#catalog';
import { FabricError } from '#errors';
import { databaseClock, Settings } from '#runtime';
import type { SagaTestDto, SagaTestResultDto, SagaTestRunDto } from '../api/dto/saga-tests.dto.ts';
import {
  buildSagaResult,
  buildTestRun,
  hasSagaEnded,
  hasSensitivePaths,
  isConflictRetryRunning,
  listFailedStepIds,
  listTestedSteps,
  repairGap,
  type SagaResult,
  type SagaState,
  type SagaStateMachine,
  type Stubs,
} from '../core/index.ts';
import type { ParsedRequest } from '../services/parse-request.ts';
import { SagaSubmissionService, type SagaTransform } from '../services/saga-submission.service.ts';
import { SagaValidationService, type ValidatedSaga } from '../services/saga-validation.service.ts';
import { createInternalId } from '../store/internal-ids.ts';
import { DrainState } from '../worker/drain-state.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { compareSnapshots } from './compare-snapshots.ts';
import { DataSnapshot } from './data-snapshot.ts';
import { findRunError, listAppliedStepIds } from './run-evaluation.ts';
import { maskDifference } from './mask-difference.ts';
import { SnapshotReader } from './snapshot-reader.ts';
import { resolveTestScope } from './test-scope.ts';

/** The label of a test's sagas. Its value identifies the test. */
const TEST_LABEL = 'sagaTest';
/** The deadline of a run whose saga has no `timeoutMs`. */
const DEFAULT_RUN_TIMEOUT_MS = 60_000;
/** How long after its deadline a run may take to be undone. */
const UNDO_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 100;

/** Tests that a saga's compensations restore its databases, whichever step fails. */
@Injectable()
export class SagaTestService {
  /** Concurrent tests would report each other's writes as differences. */
  private readonly runExclusively = pLimit(1);

  constructor(
    private readonly submissions: SagaSubmissionService,
    private readonly validator: SagaValidationService,
    private readonly sagas: SagaInstanceCache,
    private readonly drainState: DrainState,
    private readonly settings: Settings,
    private readonly catalog: Catalog,
  ) {}

  /** When `signal` aborts, the current run finishes and no further one starts. */
  async testSaga(test: SagaTestDto, caller: Principal, signal: AbortSignal): Promise<SagaTestResultDto> {
    // `allowTests` may just have been changed through another node.
    await this.catalog.refresh();
    const stubs = new Map(Object.entries(test.stubs ?? {}));
    const testId = createInternalId();
    let parsedRequest: ParsedRequest;
    let saga: ValidatedSaga;
    try {
      parsedRequest = withTestSettings(await this.submissions.parseBody(test.saga, caller), testId);
      saga = await this.validator.validateSaga(parsedRequest, testId, caller);
    } catch (error) {
      throw error instanceof FabricError ? error.withPointerPrefix('/saga') : error;
    }
    const steps = listTestedSteps(saga, stubs);
    const { sources, effects } = resolveTestScope(steps, stubs, saga.snapshot);
    const reader = new SnapshotReader(sources, saga.snapshot, test.ignore ?? []);
    const appliedStepIds = new Set<string>();

    const runs = await this.runExclusively(async () => {
      const completedRuns: SagaTestRunDto[] = [];
      let baseline = await this.takeSnapshot(reader, signal);
      try {
        for (const failedStepId of listFailedStepIds(steps)) {
          signal.throwIfAborted();
          if (this.drainState.isDraining) throw new FabricError('UNAVAILABLE', 'The server is shutting down.');
          const result = await this.runSaga(parsedRequest, caller, createRunTransform(saga, stubs, failedStepId));
          for (const stepId of listAppliedStepIds(result)) appliedStepIds.add(stepId);
          const nextBaseline = await this.takeSnapshot(reader, signal);
          await using before = baseline;
          baseline = nextBaseline;
          let differences = await compareSnapshots(before, baseline);
          if (hasSensitivePaths(saga.request)) differences = differences.map(maskDifference);
          const errorMessage = findRunError(result, differences, reader);
          const { sagaId, status, gaps } = result;
          completedRuns.push({ failedStepId, sagaId, passed: !errorMessage, errorMessage, status, gaps, differences });
          if (!hasSagaEnded(status)) break;
        }
      } finally {
        await baseline[Symbol.asyncDispose]();
      }
      return completedRuns;
    });
    const uncomparedStepIds = effects
      .filter(({ stepId, isCompared }) => !isCompared || !appliedStepIds.has(stepId))
      .map(({ stepId }) => stepId);
    return { passed: runs.every(({ passed }) => passed), runs, uncomparedStepIds };
  }

  private async takeSnapshot(reader: SnapshotReader, disconnectSignal: AbortSignal): Promise<DataSnapshot> {
    const { dataDir, queryDiskBytes, queryTimeoutMs } = this.settings;
    const snapshot = await DataSnapshot.create(resolve(dataDir, 'queries'), queryDiskBytes);
    const timeoutSignal = AbortSignal.timeout(queryTimeoutMs);
    const signal = AbortSignal.any([disconnectSignal, timeoutSignal]);
    try {
      await reader.readSources(snapshot, { signal, deadline: performance.now() + queryTimeoutMs });
      return snapshot;
    } catch (error) {
      await snapshot[Symbol.asyncDispose]();
      if (!timeoutSignal.aborted) throw error;
      throw new FabricError('QUERY_TIMEOUT', `Reading the compared tables took more than ${queryTimeoutMs} ms.`, {
        hint: 'List large tables that the saga does not change in "ignore", or raise KIWI_QUERY_TIMEOUT_MS.',
      });
    }
  }

  /** Runs the saga until it has ended or has timed out, and accepts each gap so that the rest of it is undone. */
  private async runSaga(
    parsedRequest: ParsedRequest,
    caller: Principal,
    transformSaga: SagaTransform,
  ): Promise<SagaResult> {
    const instance = await this.submissions.createTestRun(parsedRequest, caller, transformSaga);
    try {
      const deadline = performance.now() + instance.saga.request.timeoutMs! + UNDO_TIMEOUT_MS;
      do {
        await instance.waitUntilInactive(POLL_INTERVAL_MS);
        await instance.refresh();
        if (await instance.applyTransition((machine) => acceptGaps(machine, caller))) continue;
        if (instance.state.status === 'needs_attention') await sleep(POLL_INTERVAL_MS);
      } while (hasOpenWork(instance.state) && performance.now() < deadline);
      return buildSagaResult(instance.saga, instance.state, databaseClock.now());
    } finally {
      this.sagas.release(instance);
    }
  }
}

function withTestSettings(parsedRequest: ParsedRequest, testId: string): ParsedRequest {
  const { labels, timeoutMs = DEFAULT_RUN_TIMEOUT_MS } = parsedRequest.request;
  const unsetFields = { sagaId: undefined, startAt: undefined, onFailure: undefined, webhookUrl: undefined };
  const request = { ...parsedRequest.request, ...unsetFields, timeoutMs, labels: { ...labels, [TEST_LABEL]: testId } };
  return { ...parsedRequest, request };
}

/** Each run is planned again, so its sources are checked again, in case the catalog has changed during the test. */
function createRunTransform(firstSaga: ValidatedSaga, stubs: Stubs, failedStepId: string | null): SagaTransform {
  const listSources = (saga: ValidatedSaga): string[] =>
    resolveTestScope(listTestedSteps(saga, stubs), stubs, saga.snapshot).sources.map(
      ({ source }) => source.connector.location,
    );
  return (saga) => {
    if (!isDeepStrictEqual([saga.request.steps, listSources(saga)], [firstSaga.request.steps, listSources(firstSaga)]))
      throw new FabricError('TEST_NOT_ALLOWED', 'A definition or a source of the saga changed during the test.');
    return { ...saga, ...buildTestRun(saga, stubs, failedStepId) };
  };
}

function hasOpenWork({ status, steps }: SagaState): boolean {
  return !hasSagaEnded(status) || steps.some(({ gap }) => gap && !gap.accepted);
}

/** Accepts the open gaps, and returns whether there were any. */
function acceptGaps(machine: SagaStateMachine, caller: Principal): boolean {
  let hasAcceptedGap = false;
  for (const [stepIndex, { gap }] of machine.state.steps.entries()) {
    if (!gap || gap.accepted || isConflictRetryRunning(machine, stepIndex)) continue;
    repairGap(machine, stepIndex, { action: 'accept', by: caller.name, note: 'The gap was left by a saga test.' });
    hasAcceptedGap = true;
  }
  return hasAcceptedGap;
}
