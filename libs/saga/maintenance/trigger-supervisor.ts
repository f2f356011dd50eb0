import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import { Logger } from '#runtime';
import { type ActiveTrigger, TriggerRepository } from '../store/trigger.repository.ts';
import { TriggerConsumer } from './trigger-consumer.ts';
import { TriggeredSagaStarter } from './triggered-saga-starter.ts';

/**
 * Keeps a consumer open for each trigger. Every worker does so without a lock: the broker divides the messages among
 * them.
 */
@Injectable()
export class TriggerSupervisor {
  readonly intervalMs = 250;
  private consumersByName = new Map<string, TriggerConsumer>();
  private readonly pendingCloses = new Set<Promise<void>>();
  private mayHaveTriggers = true;
  private isStopped = false;

  constructor(
    private readonly repository: TriggerRepository,
    private readonly catalog: Catalog,
    private readonly starter: TriggeredSagaStarter,
    private readonly logger: Logger,
  ) {}

  /** Opens and closes consumers to match the stored triggers and the catalog. */
  async updateConsumers(): Promise<void> {
    // A trigger cannot be added while there is no Queue source.
    if (!this.mayHaveTriggers && !this.catalog.current.sources.some(({ row }) => row.type === 'Queue')) return;
    const triggers = await this.repository.listTriggers();
    if (this.isStopped) return;
    this.mayHaveTriggers = triggers.length > 0;
    this.replaceConsumers(triggers.flatMap((trigger) => this.getOrOpenConsumer(trigger) ?? []));
    for (const consumer of this.consumersByName.values()) await consumer.saveErrors(this.repository);
  }

  /** Closes the consumers, after the messages whose sagas are being stored. The others return to their queues. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.replaceConsumers([]);
    await Promise.all(this.pendingCloses);
  }

  /** Returns undefined while the trigger's source is paused. */
  private getOrOpenConsumer(trigger: ActiveTrigger): TriggerConsumer | undefined {
    const source = this.catalog.current.findSource(trigger.dataSource);
    if (source?.row.isPaused) return undefined;
    const consumer = this.consumersByName.get(trigger.name);
    const isCurrent = consumer?.trigger.queue === trigger.queue && consumer.source?.connector === source?.connector;
    return isCurrent ? consumer : new TriggerConsumer(trigger, source, this.starter, this.logger);
  }

  private replaceConsumers(consumers: readonly TriggerConsumer[]): void {
    const previousConsumers = this.consumersByName;
    this.consumersByName = new Map(consumers.map((consumer) => [consumer.trigger.name, consumer]));
    for (const [name, consumer] of previousConsumers) {
      if (this.consumersByName.get(name) === consumer) continue;
      const pendingClose = consumer.close().finally(() => this.pendingCloses.delete(pendingClose));
      this.pendingCloses.add(pendingClose);
    }
  }
}
