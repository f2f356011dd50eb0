import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { createThrottledErrorLogger, Logger } from '#runtime';
import { probeTarget, resumeSuspendedTasks } from '../core/index.ts';
import { type Probe, RetryRepository } from '../store/retry.repository.ts';
import { DeferredSagas } from './deferred-sagas.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';

/** Bounds the sagas that probes and resumptions hold in memory. */
const MAX_OPEN_SAGAS = 50;

/** Probes each unreachable target with one suspended task, and resumes the other tasks when a probe reaches it. */
@Injectable()
export class OutageProber {
  private readonly limit = pLimit(MAX_OPEN_SAGAS);
  private readonly resumingTargets = new Set<string>();
  private readonly logError: (error: unknown) => void;
  private readonly deferredSagas = new DeferredSagas((error) => this.logError(error));

  constructor(
    private readonly retries: RetryRepository,
    private readonly sagas: SagaInstanceCache,
    logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger('Resuming suspended retries', logger);
  }

  async sendProbes(): Promise<void> {
    const probes = await this.retries.listDueProbes([...this.deferredSagas.ids]);
    await this.limit.map(
      probes.filter(({ target }) => !this.resumingTargets.has(target)),
      (probe) => this.deferredSagas.runOrDefer(probe.saga, (onMemoryWait) => this.sendProbe(probe, onMemoryWait)),
    );
  }

  /**
   * Resumes the tasks that are suspended on `target`, in the background. After a failure, the next probe that reaches
   * `target` calls this again.
   */
  resumeTarget(target: string): void {
    if (this.resumingTargets.has(target)) return;
    this.resumingTargets.add(target);
    void this.resumeSagas(target)
      .catch(this.logError)
      .finally(() => this.resumingTargets.delete(target));
  }

  private async sendProbe(probe: Probe, onMemoryWait: () => void): Promise<void> {
    let version = -1;
    const isSent = await this.sagas.withInstance(
      probe.saga,
      (instance) =>
        instance.applyTransition((machine) => {
          version = instance.stored.version;
          return probeTarget(machine, probe.target);
        }),
      onMemoryWait,
    );
    if (!isSent) await this.retries.deleteStaleProbe(probe, version);
  }

  private async resumeSagas(target: string): Promise<void> {
    const resumeTasks = (instance: SagaInstance): Promise<void> =>
      instance.applyTransition((machine) => resumeSuspendedTasks(machine, (task) => task.unreachableTarget === target));
    const resumeSaga = (id: string): Promise<void> =>
      this.deferredSagas.runOrDefer(id, (onMemoryWait) => this.sagas.withInstance(id, resumeTasks, onMemoryWait));
    const ids = await this.retries.listSuspendedSagas(target);
    // Submitting in batches lets the probes of other targets run in between.
    for (let start = 0; start < ids.length; start += MAX_OPEN_SAGAS) {
      await this.limit.map(ids.slice(start, start + MAX_OPEN_SAGAS), resumeSaga);
    }
  }
}
