import { ITEM_COUNT } from './schemas.ts';

/** Counts by name, as `SagaEnvironment.readEffectCounts` returns them. */
export type EffectCounts = Record<string, number>;

/** A kind of saga. Each request to a system has its own `requestNumber`, which determines its values and its outcome. */
export interface Workload {
  name: string;
  steps: object[];
  /** Whether Kiwi Fabric stores `steps` as a definition. Otherwise each request contains them. */
  isDefinition?: boolean;
  buildParameters(requestNumber: number): object;
  getExpectedStatus(requestNumber: number): 'succeeded' | 'compensated';
  /** Returns the amount that the saga adds to each count. */
  getExpectedEffects(requestNumber: number): EffectCounts;
}

/** Where `steps` has this text, each request has its own reference, so that no two requests have the same steps. */
export const REFERENCE_PLACEHOLDER = '<reference>';

export function formatReference(requestNumber: number): string {
  return `order-${requestNumber}`;
}

export function selectItem(requestNumber: number): number {
  return requestNumber % ITEM_COUNT;
}
