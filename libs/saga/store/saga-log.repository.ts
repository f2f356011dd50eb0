import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { DEFAULT_TEAM } from '#auth';
import { measureJson } from '#json';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { Batcher, SecretCipher } from '#runtime';
import {
  applyChange,
  applyEntry,
  computeInitialWakeSchedule,
  createInitialState,
  flattenPlan,
  formatLabels,
  hasDelayedStart,
  hasSensitivePaths,
  type LogEntry,
  type ReplayedSaga,
  type PlannedSaga,
  WEBHOOK_QUEUE_KEY,
} from '../core/index.ts';
import type { LogAppend, SagaCreation } from './commit-statement.ts';
import { SagaEntity, toUsageKey } from './entities.ts';
import { GroupCommit } from './group-commit.ts';
import { decodeInitialLogEntry, encodeInitialLogEntry } from './initial-entry-codec.ts';
import { decodeLogEntry } from './log-codec.ts';
import { toStoredLockUpdate } from './lock-names.ts';
import {
  createDataKey,
  createDataKeyCipher,
  decryptEntry,
  encryptEntry,
  readDataKey,
  readEncryptedHeapBytes,
  type TextCipher,
} from './log-encryption.ts';
import { type LogPosition, LogReader } from './log-reader.ts';
import { decryptSagaSecrets, encryptSecrets } from './request-secrets.ts';
import { CommittedBuckets } from './saga-buckets.ts';
import { toStoredSagaId } from './saga-ids.ts';

/** A saga as of one version of its log. */
export interface StoredSaga extends ReplayedSaga {
  version: number;
  /** The total length of the log's entries, in characters. */
  logLength: number;
  /** The length of version 0, which holds the request and the plan. */
  readonly initialEntryLength: number;
  /** An estimate of the heap that the saga occupies. */
  heapBytes: number;
}

/** Scanning a shorter text would cost small sagas more than the precision is worth. */
const MIN_MEASURED_LENGTH = 4096;

/** Reads and writes sagas and their logs. */
@Injectable()
export class SagaLogRepository {
  readonly logReader: LogReader;
  private readonly committedBuckets = new CommittedBuckets();
  private readonly tailBatcher = new Batcher((positions: LogPosition[]) => this.readTails(positions), {
    maxItems: 200,
  });

  constructor(
    private readonly database: DataSource,
    private readonly groupCommit: GroupCommit,
    private readonly cipher: SecretCipher,
  ) {
    this.logReader = new LogReader(database);
  }

  /** Encodes a new saga for `createSaga`. `storedSaga` is the saga as of version 0. */
  prepareCreation(saga: PlannedSaga): { creation: SagaCreation; storedSaga: StoredSaga } {
    if (hasSensitivePaths(saga.request)) saga = { ...saga, dataKey: createDataKey() };
    const creation = this.buildCreation(saga);
    return { creation, storedSaga: createStoredSaga(saga, creation.initialEntry) };
  }

  /**
   * Stores a new saga, with `claimEntry` as version 1. Returns false if its `sagaId` exists, or if the catalog has changed
   * since the saga was planned.
   */
  async createSaga(creation: SagaCreation, claimEntry?: string): Promise<boolean> {
    const isCreated = await this.groupCommit.commitWrite({ ...creation, claimEntry });
    if (isCreated && creation.buckets) this.committedBuckets.markCommitted(creation.buckets);
    return isCreated;
  }

  /** Returns false if the log already has `append.version`. */
  appendEntry(append: LogAppend): Promise<boolean> {
    return this.groupCommit.commitWrite(append);
  }

  /** Returns the internal id for a caller's `sagaId`. */
  async findInternalId(sagaId: string, team: string): Promise<string | undefined> {
    return (
      await this.database.manager.findOne(SagaEntity, {
        select: { id: true },
        where: { storedSagaId: toStoredSagaId(sagaId, team) },
      })
    )?.id;
  }

  /** Loads a saga without reserving memory, which suits only a task that reads one saga at a time. */
  async loadSaga(id: string): Promise<StoredSaga | undefined> {
    return this.replayLog(id, await this.readEntriesAfter(id, -1));
  }

  /** Loads a saga, or returns only the size of its log in bytes if that exceeds `MAX_UNRESERVED_BYTES`. */
  async loadIfSmall(id: string): Promise<StoredSaga | number | undefined> {
    const entryTexts = await this.logReader.readSmallTail({ id, version: -1 });
    return typeof entryTexts === 'number' ? entryTexts : this.replayLog(id, entryTexts);
  }

  /** Builds a saga from the text of all its entries. Undefined when there are none. */
  async replayLog(id: string, [initialEntry, ...entries]: readonly string[]): Promise<StoredSaga | undefined> {
    if (initialEntry === undefined) return undefined;
    const storedSaga = this.parseInitialEntry(id, initialEntry);
    for (const text of entries) {
      if (text.length > MAX_UNRESERVED_BYTES) await yieldToEventLoop();
      applyStoredEntry(storedSaga, text);
    }
    return storedSaga;
  }

  /** Replays a saga's log up to the first change after which `isReached` is true. */
  async loadUntil(id: string, isReached: (replayedSaga: ReplayedSaga) => boolean): Promise<ReplayedSaga> {
    const [initialEntry, ...entries] = await this.readEntriesAfter(id, -1);
    const replayedSaga = this.parseInitialEntry(id, initialEntry!);
    for (const { at, changes } of entries.map((text) => readLogEntry(replayedSaga.saga, text))) {
      for (const change of changes) if (!isReached(replayedSaga)) applyChange(replayedSaga, change, at);
    }
    return replayedSaga;
  }

  /** Returns the text of each log entry after `version`. Version -1 returns the whole log. */
  readEntriesAfter(id: string, version: number): Promise<string[]> {
    return this.tailBatcher.add({ id, version });
  }

  private buildCreation(saga: PlannedSaga): SagaCreation {
    const { id, sagaId, createdAt, catalogVersion, request, definition, rerunOf, trace, lockNames, plan } = saga;
    const { wakeAt, isIdle } = computeInitialWakeSchedule(saga);
    const { maskedRequest, encryptedSecrets } = encryptSecrets(request, this.getCipher(saga.dataKey), saga.callbacks);
    const uses = new Set<string>(request.webhookUrl === undefined ? [] : [toUsageKey('source', WEBHOOK_QUEUE_KEY)]);
    for (const { source, table, compensationTable, queriedTables } of flattenPlan(plan)) {
      uses.add(toUsageKey('source', source));
      if (table !== undefined) uses.add(toUsageKey('table', table));
      if (compensationTable !== undefined) uses.add(toUsageKey('table', compensationTable));
      if (queriedTables) for (const name of queriedTables) uses.add(toUsageKey('table', name));
    }
    return {
      id,
      sagaId,
      team: saga.team ?? DEFAULT_TEAM,
      name: request.name,
      createdAt,
      wakeAt,
      isIdle,
      catalogVersion,
      uses: JSON.stringify([...uses]),
      buckets: this.committedBuckets.findMissing(id, saga.team ?? DEFAULT_TEAM, uses),
      labels: request.labels && formatLabels(request.labels),
      rerunOf,
      lockUpdate:
        lockNames && !hasDelayedStart(saga)
          ? toStoredLockUpdate({ action: 'request', names: lockNames }, saga.team)
          : undefined,
      retentionDays: request.retentionDays,
      initialEntry: encryptEntry(
        encodeInitialLogEntry({
          sagaId,
          team: saga.team,
          createdAt,
          catalogVersion,
          request: maskedRequest,
          definition,
          rerunOf,
          submittedBy: saga.submittedBy,
          trace,
          lockNames,
          plan,
          encryptedSecrets,
        }),
        saga.dataKey,
        this.cipher,
      ),
    };
  }

  /** The secrets inside an encrypted entry use its data key, because a key rotation cannot reach them. */
  private getCipher(dataKey: Uint8Array | undefined): TextCipher {
    return dataKey ? createDataKeyCipher(dataKey) : this.cipher;
  }

  private parseInitialEntry(id: string, initialEntry: string): StoredSaga {
    const dataKey = readDataKey(initialEntry, this.cipher);
    const {
      sagaId,
      team,
      createdAt,
      catalogVersion,
      request,
      definition,
      rerunOf,
      submittedBy,
      trace,
      lockNames,
      plan,
      encryptedSecrets,
    } = decodeInitialLogEntry(decryptEntry(initialEntry, dataKey));
    const decrypted =
      encryptedSecrets === undefined
        ? undefined
        : decryptSagaSecrets(request, encryptedSecrets, this.getCipher(dataKey));
    const saga = {
      id,
      sagaId,
      team,
      createdAt,
      catalogVersion,
      request: decrypted?.request ?? request,
      definition,
      rerunOf,
      submittedBy,
      callbacks: decrypted?.callbacks,
      dataKey,
      trace,
      lockNames,
      plan,
    };
    return createStoredSaga(saga, initialEntry);
  }

  private async readTails(positions: LogPosition[]): Promise<string[][]> {
    // OFFSET keeps the look-up on the primary key, whatever the statistics say.
    const rows = await this.database.query<{ index: number; entry: string }[]>(
      `SELECT ordinal::int - 1 AS index, entry
       FROM unnest($1::uuid[], $2::int[]) WITH ORDINALITY AS requested (id, after_version, ordinal),
         LATERAL (SELECT version, entry FROM kiwi_saga_log WHERE saga = id AND version > after_version OFFSET 0) log
       ORDER BY version`,
      [positions.map(({ id }) => id), positions.map(({ version }) => version)],
    );
    const tails = positions.map((): string[] => []);
    for (const { index, entry } of rows) tails[index]!.push(entry);
    return tails;
  }
}

/** Decrypts and decodes `text`, which is version 1 or later of the log of `saga`. */
export function readLogEntry({ dataKey }: PlannedSaga, text: string): LogEntry {
  return decodeLogEntry(decryptEntry(text, dataKey));
}

/** Applies the next log entry to `storedSaga`. `entry` is the decoded `text`. */
export function applyStoredEntry(
  storedSaga: StoredSaga,
  text: string,
  entry = readLogEntry(storedSaga.saga, text),
): void {
  applyEntry(storedSaga, entry);
  storedSaga.version++;
  storedSaga.logLength += text.length;
  storedSaga.heapBytes += estimateHeapBytes(text);
}

/** Estimates the heap that a log entry occupies once it is parsed. */
export function estimateHeapBytes(text: string): number {
  return text.length < MIN_MEASURED_LENGTH
    ? text.length
    : (readEncryptedHeapBytes(text) ?? measureJson(text).heapBytes);
}

function createStoredSaga(saga: PlannedSaga, initialEntry: string): StoredSaga {
  const logLength = initialEntry.length;
  const heapBytes = estimateHeapBytes(initialEntry);
  return {
    saga,
    state: createInitialState(saga.plan.length),
    version: 0,
    logLength,
    initialEntryLength: logLength,
    heapBytes,
  };
}
