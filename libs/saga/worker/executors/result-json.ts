import { stringifyJsonInChunks } from '#json';
import type { SagaResult } from '../../core/index.ts';

/** The depth of `steps[i].output.items[j]`, which is at most one response. */
const ITEM_OUTPUT_DEPTH = 5;

export function stringifyResultInChunks(result: SagaResult): Generator<string, void> {
  return stringifyJsonInChunks(result, ITEM_OUTPUT_DEPTH);
}
