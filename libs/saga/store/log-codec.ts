import { type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import type { Gap, LogEntry, Repair, StateChange } from '../core/index.ts';
import type { WithAllKeys } from './codec-types.ts';
import { decodeTask, encodeTask, type StoredTask } from './task-codec.ts';

// Format 1 of kiwi_saga_log.entry. Every key and string value in the Stored* types is in users' databases, and must not
// change. The conversions run for every commit, so they are object literals with fixed shapes.

type CompleteUnion<Union> = Union extends unknown ? WithAllKeys<Union> : never;

/** A `Gap`, with the same keys. `accepted` is not stored: replaying a repair sets it. */
interface StoredGap {
  readonly reason:
    'no_compensation' | 'conflict' | 'not_restored' | 'compensation_failed' | 'outcome_unknown' | 'step_failed';
  readonly message: string;
  readonly details?: JsonObject;
}

/** A `Repair`, with the same keys. */
interface StoredRepair {
  readonly action: 'retry' | 'force' | 'accept' | 'applied' | 'not_applied';
  readonly by: string;
  readonly note?: string;
  readonly bulkOperationId?: string;
}

/** A `Hold`, with the same keys. */
interface StoredHold {
  readonly phase: 'action' | 'undo';
  readonly waitingFor: { readonly kind: 'source' | 'rate_limit'; readonly name: string };
}

type StoredSagaStatus =
  'running' | 'compensating' | 'succeeded' | 'compensated' | 'compensated_with_gaps' | 'needs_attention';

/** A `StateChange`. Its keys identify its kind, and `step` is `stepIndex`. */
type StoredChange =
  | { readonly step: number; readonly action: StoredTask }
  | { readonly step: number; readonly undo: StoredTask }
  | { readonly step: number; readonly gap: StoredGap }
  | { readonly step: number; readonly released: true }
  | { readonly step: number; readonly passed: true }
  | { readonly step: number; readonly repair: StoredRepair }
  | { readonly step: number; readonly hold: StoredHold | null }
  | { readonly status: StoredSagaStatus }
  | { readonly abort: string }
  | { readonly resumed: true }
  | { readonly started: true }
  | { readonly locksAcquired: true }
  | { readonly signal: string; readonly body: Json; readonly by: string }
  | { readonly notice: number; readonly task: StoredTask }
  | { readonly fanOut: number; readonly items: number }
  | { readonly expand: number };

/** A `LogEntry`: version 1 or later of a log. */
interface StoredLogEntry {
  readonly at: number;
  readonly changes: readonly StoredChange[];
}

export function encodeLogEntry(entry: LogEntry): string {
  return stringifyJson({
    at: entry.at,
    changes: entry.changes.map(encodeChange),
  } satisfies WithAllKeys<StoredLogEntry>);
}

export function decodeLogEntry(text: string): LogEntry {
  const storedEntry = parseJson(text) as unknown as StoredLogEntry;
  return { at: storedEntry.at, changes: storedEntry.changes.map(decodeChange) } satisfies WithAllKeys<LogEntry>;
}

function encodeChange(change: StateChange): StoredChange {
  switch (change.kind) {
    case 'action':
      return { step: change.stepIndex, action: encodeTask(change.task) };
    case 'undo':
      return { step: change.stepIndex, undo: encodeTask(change.task) };
    case 'gap':
      return { step: change.stepIndex, gap: encodeGap(change.gap) };
    case 'undo_finished':
      return { step: change.stepIndex, released: true };
    case 'failure_ignored':
      return { step: change.stepIndex, passed: true };
    case 'repair':
      return { step: change.stepIndex, repair: encodeRepair(change.repair) };
    case 'hold':
      return { step: change.stepIndex, hold: change.hold ?? null };
    case 'status':
      return { status: change.status };
    case 'abort':
      return { abort: change.reason };
    case 'resume':
      return { resumed: true };
    case 'start':
      return { started: true };
    case 'locks_acquired':
      return { locksAcquired: true };
    case 'signal':
      return { signal: change.name, body: change.body, by: change.by };
    case 'webhook':
      return { notice: change.deliveryIndex, task: encodeTask(change.task) };
    case 'fan_out':
      return { fanOut: change.parentIndex, items: change.itemCount };
    case 'expand':
      return { expand: change.parentIndex };
  }
}

function decodeChange(storedChange: StoredChange): CompleteUnion<StateChange> {
  if ('action' in storedChange)
    return { kind: 'action', stepIndex: storedChange.step, task: decodeTask(storedChange.action) };
  if ('status' in storedChange) return { kind: 'status', status: storedChange.status };
  if ('undo' in storedChange)
    return { kind: 'undo', stepIndex: storedChange.step, task: decodeTask(storedChange.undo) };
  if ('gap' in storedChange) return { kind: 'gap', stepIndex: storedChange.step, gap: storedChange.gap };
  if ('released' in storedChange) return { kind: 'undo_finished', stepIndex: storedChange.step };
  if ('passed' in storedChange) return { kind: 'failure_ignored', stepIndex: storedChange.step };
  if ('repair' in storedChange) return { kind: 'repair', stepIndex: storedChange.step, repair: storedChange.repair };
  if ('abort' in storedChange) return { kind: 'abort', reason: storedChange.abort };
  if ('resumed' in storedChange) return { kind: 'resume' };
  if ('started' in storedChange) return { kind: 'start' };
  if ('locksAcquired' in storedChange) return { kind: 'locks_acquired' };
  if ('hold' in storedChange)
    return { kind: 'hold', stepIndex: storedChange.step, hold: storedChange.hold ?? undefined };
  if ('signal' in storedChange)
    return { kind: 'signal', name: storedChange.signal, body: storedChange.body, by: storedChange.by };
  if ('notice' in storedChange)
    return { kind: 'webhook', deliveryIndex: storedChange.notice, task: decodeTask(storedChange.task) };
  if ('expand' in storedChange) return { kind: 'expand', parentIndex: storedChange.expand };
  return { kind: 'fan_out', parentIndex: storedChange.fanOut, itemCount: storedChange.items };
}

function encodeGap(gap: Gap): StoredGap {
  return { reason: gap.reason, message: gap.message, details: gap.details } satisfies WithAllKeys<
    Omit<Gap, 'accepted'>
  >;
}

function encodeRepair(repair: Repair): StoredRepair {
  return {
    action: repair.action,
    by: repair.by,
    note: repair.note,
    bulkOperationId: repair.bulkOperationId,
  } satisfies WithAllKeys<Repair>;
}
