import type { CatalogSnapshot } from '#catalog';
import type { AttemptOutcome, RowCoordinator } from '#connector';
import type { TraceContext } from '#runtime/telemetry';
import {
  type Phase,
  type PlannedSaga,
  type ReferenceResolver,
  type StepState,
  type TaskRef,
} from '../../core/index.ts';

/** Makes an attempt wait until the node has memory for a body over `MAX_UNRESERVED_BYTES`. No method rejects. */
export interface BodyReserver {
  /** Resolves to false if the node lost the attempt's claim during the wait. A step must then send nothing. */
  reserveRequest(origin: string, byteCount: number): Promise<boolean>;
  reserveResponse(origin: string, byteCount: number): Promise<void>;
  /** Whether a successful response of this size would be truncated anyway, so that parsing it is pointless. */
  exceedsOutputBudget(byteCount: number): boolean;
  /** Must be called right before `body` is parsed. */
  reserveParsedResponse(body: Buffer): Promise<void>;
}

/** What the request of a task is built from. */
export interface AttemptInput {
  readonly saga: PlannedSaga;
  readonly task: TaskRef & { readonly phase: Phase };
  readonly stepState: StepState;
  readonly resolver: ReferenceResolver;
  readonly snapshot: CatalogSnapshot;
}

/** One attempt of a claimed action or undo. */
export interface Attempt extends AttemptInput {
  readonly timeoutMs: number;
  readonly memory: BodyReserver;
  /** The trace context to propagate to a called service. */
  readonly trace?: TraceContext;
  readonly allocateCommitOrder: () => Promise<number>;
  readonly rowCoordinator: RowCoordinator;
  readonly isSagaUnfinished: (internalSagaId: string) => Promise<boolean>;
}

/** Returns a failure if the step's request could not be built, for example because a reference has no value. */
export function getResolutionFailure(resolver: ReferenceResolver): AttemptOutcome | undefined {
  const message = resolver.formatFirstIssue();
  return message === undefined ? undefined : { kind: 'failed', message };
}

/** Returns a retryable outcome, not a failure: a missing source or table does not show what an earlier attempt did. */
export function createUnregisteredOutcome(name: string | undefined): AttemptOutcome {
  return { kind: 'not_applied', message: `"${name}" is no longer registered.` };
}
