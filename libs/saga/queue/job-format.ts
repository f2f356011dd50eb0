import type { TaskRef } from '../core/index.ts';

/** Announces that a task is ready. The saga's log is authoritative, so a lost, late or duplicate message is harmless. */
export interface TaskMessage extends TaskRef {
  /** The saga's internal id, which is the primary key of `kiwi_sagas`. */
  readonly saga: string;
  /** The log version at which the task became ready. */
  readonly version: number;
  /** The origin that the task calls. Set only in a queue that several origins share. */
  readonly origin?: string;
}

/** A `TaskMessage` as BullMQ stores it. Jobs outlive an upgrade and nodes of two versions share them, so the keys are fixed. */
interface StoredTaskMessage {
  /** The saga's internal id. */
  readonly saga: string;
  /** The log version at which the task became ready. */
  readonly version: number;
  /** The index of the step in the saga's plan. */
  readonly step: number;
  /** Whether the task is the step's action, its undo, or a webhook delivery. */
  readonly phase: TaskRef['phase'];
  /** The task's fencing token when it became ready. */
  readonly fence: number;
  /** The origin that the task calls, in a shared queue. */
  readonly origin?: string;
}

/** The payload of a BullMQ job. */
export interface StoredJobData {
  /** One message for each task of the job. */
  readonly hints: readonly StoredTaskMessage[];
  /** When a delayed job is due, in epoch milliseconds by the database's clock. */
  readonly dueAt?: number;
}

/** Returns the payload of a job that carries `messages`. */
export function encodeJobData(messages: readonly TaskMessage[], dueAt: number | undefined): StoredJobData {
  return { hints: messages.map(encodeTaskMessage), dueAt };
}

/** Returns the messages in a job's payload. */
export function decodeTaskMessages({ hints }: StoredJobData): TaskMessage[] {
  return hints.map(decodeTaskMessage);
}

function encodeTaskMessage(message: TaskMessage): StoredTaskMessage {
  return {
    saga: message.saga,
    version: message.version,
    step: message.stepIndex,
    phase: message.phase,
    fence: message.fencingToken,
    origin: message.origin,
  };
}

function decodeTaskMessage(storedMessage: StoredTaskMessage): TaskMessage {
  return {
    saga: storedMessage.saga,
    version: storedMessage.version,
    stepIndex: storedMessage.step,
    phase: storedMessage.phase,
    fencingToken: storedMessage.fence,
    origin: storedMessage.origin,
  };
}
