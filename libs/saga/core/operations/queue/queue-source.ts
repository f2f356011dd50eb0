import type { Broker } from '#connector';
import type { JobStep, PublishStep } from '../../model/request.ts';
import { findSource } from '../catalog-lookup.ts';
import type { PlanContext } from '../step-operation.ts';

/** Returns the `Queue` source of `step`, and validates the name of its queue. */
export function findQueueSource(
  step: JobStep | PublishStep,
  context: PlanContext,
): { readonly name: string; readonly broker: Broker } | undefined {
  const source = findSource(context);
  if (!source) return undefined;
  const { broker, unavailableReason } = source.connector;
  if (!broker) {
    const detail = unavailableReason ?? `Source "${source.name}" is not of type Queue.`;
    context.resolver.addIssue('INVALID_FIELD', '/dataSource', detail);
    return undefined;
  }
  const nameError = step.queue === undefined ? undefined : broker.validateQueueName(step.queue);
  if (nameError) context.resolver.addIssue('INVALID_FIELD', '/queue', nameError);
  return { name: source.name, broker };
}
