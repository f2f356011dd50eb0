import { Injectable } from '@nestjs/common';
import { Settings } from '#runtime';
import {
  claimReadyTasks,
  type Claims,
  claimTask,
  getQueueKey,
  needsParameterCheck,
  type ParameterCheck,
  type SagaStateMachine,
  type TaskRef,
} from '../core/index.ts';
import { PermitHolder } from '../queue/permit-holder.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { getSharedQueueOrigin } from '../queue/task-origin.ts';
import { Membership } from '../store/membership.ts';
import { SourceAdmission } from './source-admission.ts';

/** Bounds how long a sequence of local steps blocks the event loop. The steps after that get jobs. */
const MAX_CLAIM_MS = 10;

interface ClaimRequest {
  /**
   * The permits that the caller holds. Afterwards, `permits[i]` belongs to `claimedTasks[i]`, and the others are
   * released. A transition that runs again after a lost race passes the same array, so that no permit leaks.
   */
  readonly permits: PermitHolder[];
  readonly claimsParallelTasks: boolean;
  /** Returns true for a task that has to go through its queue. */
  readonly needsJob?: (task: TaskRef) => boolean;
}

/** Claims tasks for this node, within a transition. */
@Injectable()
export class TaskClaimer {
  constructor(
    private readonly queues: SourceQueueRegistry,
    private readonly membership: Membership,
    private readonly settings: Settings,
    private readonly admission: SourceAdmission,
  ) {}

  /** Claims a task whose permit the caller holds. */
  claimTask(machine: SagaStateMachine, task: TaskRef, parameterCheck?: ParameterCheck): TaskRef | undefined {
    return claimTask(machine, task, { node: this.membership.id, maxSteps: this.settings.maxSteps, parameterCheck });
  }

  /**
   * Claims each ready task that gets a permit without waiting. A subsaga whose parameters must be validated is left to
   * its queue, and so is a task whose source is paused or throttled.
   */
  claimReadyTasks(machine: SagaStateMachine, { permits, claimsParallelTasks, needsJob }: ClaimRequest): Claims {
    let deadline: number | undefined;
    const claims = claimReadyTasks(machine, {
      claimsParallelTasks,
      claimTask: (task) => this.claimTask(machine, task),
      admitTask: (task, claimIndex) => {
        const { saga } = machine;
        const now = performance.now();
        if (now > (deadline ??= now + MAX_CLAIM_MS) || needsParameterCheck(saga, task) || needsJob?.(task))
          return false;
        if (this.admission.isRequired(saga, task)) return false;
        const queue = this.queues.getQueue(getQueueKey(saga, task));
        return (permits[claimIndex] ??= new PermitHolder()).transferPermit(queue, getSharedQueueOrigin(saga, task));
      },
    });
    // Releasing a permit before the commit lets a task that waits for it be claimed in the same group commit.
    releasePermits(permits, claims.claimedTasks.length);
    return claims;
  }
}

export function releasePermits(permits: readonly PermitHolder[], startIndex = 0): void {
  for (let index = startIndex; index < permits.length; index++) permits[index]!.releasePermit();
}
