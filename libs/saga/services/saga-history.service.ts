import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Principal } from '#auth';
import { MASK } from '#connector';
import { FabricError } from '#errors';
import { ByteBudget, HEAP_BUDGET_BYTES } from '#runtime/memory';
import {
  buildEvents,
  applyExpansions,
  createMessageMasker,
  getChildSaga,
  hasSensitiveValues,
  isSagaInactive,
  type PlannedSaga,
  type SagaEvent,
  type Step,
  buildSubmittedEvent,
} from '../core/index.ts';
import { LogSubscription, LogSubscriptions } from '../store/log-subscriptions.ts';
import { readLogEntry, SagaLogRepository } from '../store/saga-log.repository.ts';
import { DrainState } from '../worker/drain-state.ts';
import { SagaReadService } from './saga-read.service.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

/** Lets the commits of a busy saga share one read. */
const MIN_READ_INTERVAL_MS = 5;
const MAX_CONCURRENT_PAGES = 2;
/** The approximate heap of an open stream: its connection, request and generators, and its cursor's plan. */
const BYTES_PER_STREAM = 20 * 1024;
const BYTES_PER_STREAM_STEP = 512;

/** One reader's position in a saga's log. */
export interface HistoryCursor {
  /** Holds only the step ids of the request, so that an open stream does not keep the request in memory. */
  saga: PlannedSaga;
  version: number;
  sequence: number;
  isInactive: boolean;
}

/** Turns saga logs into events. */
@Injectable()
export class SagaHistoryService {
  private readonly limitPages = pLimit(MAX_CONCURRENT_PAGES);
  private readonly streamBudget = new ByteBudget(4 * HEAP_BUDGET_BYTES);

  constructor(
    private readonly reader: SagaReadService,
    private readonly sagaLogs: SagaLogRepository,
    private readonly subscriptions: LogSubscriptions,
    private readonly drainState: DrainState,
    private readonly sagas: SagaInstanceCache,
  ) {}

  /** Throws a 404 for an unknown `sagaId`. */
  openCursor(sagaId: string, caller: Principal): Promise<HistoryCursor> {
    return this.reader.readSaga(sagaId, caller, ({ saga }) => {
      const request = { steps: saga.request.steps.map(toIdOnlyStep) };
      return { saga: { ...saga, request, definition: undefined }, version: 0, sequence: 1, isInactive: false };
    });
  }

  async listEvents(cursor: HistoryCursor): Promise<SagaEvent[]> {
    return [buildSubmittedEvent(cursor.saga), ...(await Array.fromAsync(this.readNewEvents(cursor))).flat()];
  }

  /**
   * Yields the history and then new events, until the saga is inactive, this node stops or `signal` aborts. Reserves
   * memory until `signal` aborts, and throws `OVERLOADED` synchronously if none is available.
   */
  followEvents(cursor: HistoryCursor, signal: AbortSignal): AsyncGenerator<SagaEvent[], void> {
    const reservation = this.streamBudget.tryReserve(
      BYTES_PER_STREAM + BYTES_PER_STREAM_STEP * cursor.saga.plan.length,
    );
    if (!reservation) {
      throw new FabricError('OVERLOADED', "Other event streams hold this node's memory for streams.", {
        hint: 'Open the stream again after Retry-After, or request the history as JSON.',
      });
    }
    signal.addEventListener('abort', () => reservation.release());
    return this.generateEvents(cursor, signal);
  }

  private async *generateEvents(cursor: HistoryCursor, signal: AbortSignal): AsyncGenerator<SagaEvent[], void> {
    let subscription: LogSubscription | undefined;
    yield [buildSubmittedEvent(cursor.saga)];
    while (!signal.aborted) {
      yield* this.readNewEvents(cursor);
      if (cursor.isInactive || this.drainState.isDraining) return;
      await sleep(MIN_READ_INTERVAL_MS);
      subscription ??= await this.subscriptions.subscribe(cursor.saga.id, signal);
      await subscription.waitForNotification();
    }
  }

  private async *readNewEvents(cursor: HistoryCursor): AsyncGenerator<SagaEvent[], void> {
    const { logReader } = this.sagaLogs;
    const { id } = cursor.saga;
    for (;;) {
      const tail = await logReader.readSmallTail({ id, version: cursor.version });
      if (typeof tail !== 'number') return yield await this.maskEvents(cursor, advanceCursor(cursor, tail));
      const events = await this.limitPages(async () =>
        advanceCursor(cursor, await logReader.readPage({ id, version: cursor.version })),
      );
      yield await this.maskEvents(cursor, events);
    }
  }

  /** Reads the saga's state after `events`, so that it has every sensitive value that they can quote. */
  private async maskEvents({ saga }: HistoryCursor, events: SagaEvent[]): Promise<SagaEvent[]> {
    if (!hasSensitiveValues(saga) || !events.some(({ message, note }) => message ?? note)) return events;
    const maskMessage =
      (await this.sagas.readLatest(saga.id, (latest) => createMessageMasker(latest.saga, latest.state))) ??
      (() => MASK);
    return events.map((event) => ({
      ...event,
      message: event.message && maskMessage(event.message),
      note: event.note && maskMessage(event.note),
    }));
  }
}

function toIdOnlyStep(step: Step): Step {
  return { id: step.id, steps: getChildSaga(step)?.steps.map(toIdOnlyStep) } as unknown as Step;
}

function advanceCursor(cursor: HistoryCursor, entryTexts: readonly string[]): SagaEvent[] {
  const entries = entryTexts.map((text) => readLogEntry(cursor.saga, text));
  applyExpansions(cursor, entries);
  const events = buildEvents(cursor.saga, entries, cursor.sequence);
  cursor.version += entries.length;
  cursor.sequence += events.length;
  const statusChange = entries.flatMap(({ changes }) => changes).findLast((change) => change.kind === 'status');
  if (statusChange) cursor.isInactive = isSagaInactive(statusChange.status);
  return events;
}
