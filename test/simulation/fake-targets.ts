import type { AttemptOutcome } from '#connector';
import type { JsonObject } from '#json';
import { type ReplayedSaga, getStep } from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';
import { createClassifiedOutcome } from './classified-responses.ts';
import { FakeQueryEngine } from './query-steps.ts';

export type RequestKind = 'action' | 'resolve' | 'undo' | 'webhook';

/** The true effects of one step at its target, whatever the saga has recorded. */
export interface StepEffects {
  applyCount: number;
  undoCount: number;
  commitOrder?: number;
  /** The idempotency key versions that the target rejects from now on. */
  tombstonedKeyVersions: Set<number>;
  /** The idempotency key versions with which the action was applied. */
  appliedKeyVersions: Set<number>;
  /** The key versions of the compensations that were processed. A service replays its response to a repeated key. */
  undoKeyVersions: Set<number>;
}

export interface SentRequest {
  readonly stepIndex: number;
  readonly request: RequestKind;
  readonly idempotencyKeyVersion: number;
  readonly undoKeyVersion: number;
}

const MESSAGE = 'Simulated.';

/** Simulates the databases, services and network. They meet the requirements in docs/guarantees.md, and no others. */
export class FakeTargets {
  /** The indexes of the webhook deliveries that reached the receiver. */
  readonly receivedDeliveryIndexes = new Set<number>();
  /** Requests whose sender has timed out. They may still arrive. */
  readonly delayedRequests: SentRequest[] = [];
  private readonly effectsByStep: StepEffects[] = [];
  private readonly queryEngine;
  private commitCount = 0;

  constructor(
    private readonly replayedSaga: ReplayedSaga,
    private readonly random: SeededRandom,
    private readonly faultRate: number,
  ) {
    this.queryEngine = new FakeQueryEngine(random, faultRate);
  }

  getEffects(stepIndex: number): StepEffects {
    return (this.effectsByStep[stepIndex] ??= {
      applyCount: 0,
      undoCount: 0,
      tombstonedKeyVersions: new Set(),
      appliedKeyVersions: new Set(),
      undoKeyVersions: new Set(),
    });
  }

  hasEffect(stepIndex: number): boolean {
    return this.getEffects(stepIndex).applyCount > this.getEffects(stepIndex).undoCount;
  }

  sendRequest(sentRequest: SentRequest): AttemptOutcome {
    const { stepIndex, request } = sentRequest;
    const { saga } = this.replayedSaga;
    if (request !== 'webhook' && getStep(saga, stepIndex).operation === 'query')
      return this.queryEngine.runQuery(stepIndex);
    if (!this.random.nextBoolean(this.faultRate)) return this.processRequest(sentRequest);
    const hasConditions = (request === 'action' || request === 'undo') && 'successWhen' in getStep(saga, stepIndex);
    if (hasConditions && this.random.nextBoolean(0.5))
      return createClassifiedOutcome(this.random, saga, request, () => this.processRequest(sentRequest));
    switch (this.random.pickItem(['unreachable', 'rejected', 'delayed', 'response lost', 'server error'] as const)) {
      case 'unreachable':
        return { kind: 'not_applied', message: MESSAGE, transient: 'unreachable' };
      case 'rejected':
        return this.rejectRequest(sentRequest);
      case 'delayed':
        this.delayedRequests.push(sentRequest);
        return { kind: 'unknown', message: MESSAGE, transient: 'unreachable' };
      case 'response lost':
        this.processRequest(sentRequest);
        return { kind: 'unknown', message: MESSAGE, transient: 'unreachable' };
      case 'server error':
        if (this.random.nextBoolean(0.5)) this.processRequest(sentRequest);
        return {
          kind: 'unknown',
          message: MESSAGE,
          hasResponse: sentRequest.request === 'webhook' || this.isService(sentRequest.stepIndex),
          transient: 'busy',
        };
    }
  }

  deliverDelayed(): void {
    const sentRequest = this.random.removeItem(this.delayedRequests);
    if (this.random.nextBoolean(0.8)) this.processRequest(sentRequest);
  }

  processRequest({ stepIndex, request, idempotencyKeyVersion, undoKeyVersion }: SentRequest): AttemptOutcome {
    if (request === 'webhook') return (this.receivedDeliveryIndexes.add(stepIndex), { kind: 'applied' });
    const effects = this.getEffects(stepIndex);
    const { guarantee, compensation, rejectsLateRequests } = this.replayedSaga.saga.plan[stepIndex]!;
    if (compensation === 'not_needed') return { kind: 'applied', output: {} };
    if (request === 'undo') {
      if (this.isService(stepIndex) && effects.undoKeyVersions.has(undoKeyVersion)) return { kind: 'applied' };
      effects.undoKeyVersions.add(undoKeyVersion);
      if (guarantee === 'exactly_once' || rejectsLateRequests) effects.tombstonedKeyVersions.add(idempotencyKeyVersion);
      // Without receipts, a database runs the compensation each time that it is sent.
      effects.undoCount =
        guarantee === 'at_most_once' && !this.isService(stepIndex) ? effects.undoCount + 1 : effects.applyCount;
      const leavesData = !this.isService(stepIndex) && this.random.nextBoolean(0.2);
      return { kind: 'applied', ...(leavesData && { unrestored: { message: MESSAGE, details: {} } }) };
    }
    const isRepeat = effects.appliedKeyVersions.has(idempotencyKeyVersion) && guarantee !== 'at_most_once';
    if (request === 'resolve') effects.tombstonedKeyVersions.add(idempotencyKeyVersion);
    if (!isRepeat) {
      if (effects.tombstonedKeyVersions.has(idempotencyKeyVersion))
        return { kind: 'failed', message: MESSAGE, hasResponse: this.isService(stepIndex) };
      effects.applyCount++;
      effects.appliedKeyVersions.add(idempotencyKeyVersion);
      // Some writes have the commit order of the previous one, like the inserts of a shared statement.
      if (!this.isService(stepIndex)) effects.commitOrder = stepIndex % 3 === 2 ? this.commitCount : ++this.commitCount;
    }
    const isUpsert = getStep(this.replayedSaga.saga, stepIndex).operation === 'upsert';
    const output: JsonObject = isUpsert ? { rowCount: 1, rows: [{ id: 1 }] } : { body: 1 };
    return { kind: 'applied', output, order: effects.commitOrder };
  }

  private rejectRequest({ stepIndex, request, idempotencyKeyVersion }: SentRequest): AttemptOutcome {
    if (request === 'webhook') return { kind: 'failed', message: MESSAGE };
    if (request === 'resolve') return { kind: 'not_applied', message: MESSAGE };
    if (request === 'undo')
      return {
        kind: this.isService(stepIndex) ? 'not_applied' : this.random.pickItem(['conflict', 'failed']),
        message: MESSAGE,
      };
    // A service's rejection is final for its key. A database's rejection says nothing about a transaction in flight.
    if (this.isService(stepIndex)) this.getEffects(stepIndex).tombstonedKeyVersions.add(idempotencyKeyVersion);
    return { kind: 'failed', message: MESSAGE, hasResponse: this.isService(stepIndex) };
  }

  private isService(stepIndex: number): boolean {
    return ['restcall', 'job'].includes(getStep(this.replayedSaga.saga, stepIndex).operation);
  }
}
