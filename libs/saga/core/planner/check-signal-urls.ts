import { MAX_ISSUES, suggestClosestName, type ValidationIssue } from '#errors';
import type { Step } from '../model/request.ts';
import { flattenSteps } from '../model/step-tree.ts';
import { getSignalName } from '../operations/operations.ts';

/** One read of `signalUrls.NAME`. `pointer` is relative to the request. */
export interface SignalUrlUse {
  readonly name: string;
  readonly pointer: string;
  /** The pointer of the innermost subsaga that contains both the read and a wait for the signal. */
  readonly subsagaPointer?: string;
}

/** Returns the names of the signals that `steps` wait for, without those of their subsagas. */
export function listSignalNames(steps: readonly Step[]): Set<string> {
  return new Set(steps.flatMap((step) => getSignalName(step) ?? []));
}

/**
 * Reports each of `uses` whose signal no step waits for. Also reports a URL that two subsagas, or the saga and a subsaga,
 * each send and wait for, because the first callback would end both waits.
 */
export function checkSignalUrls(
  steps: readonly Step[],
  uses: readonly SignalUrlUse[],
  issues: ValidationIssue[],
): void {
  const signalNames = listSignalNames(flattenSteps(steps));
  const topLevelNames = listSignalNames(steps);
  const ownersByName = new Map<string, string>();
  for (const { name, pointer, subsagaPointer } of uses) {
    if (issues.length >= MAX_ISSUES) return;
    const owner = subsagaPointer ?? (topLevelNames.has(name) ? '' : undefined);
    if (!signalNames.has(name)) {
      issues.push({
        code: 'INVALID_REFERENCE',
        pointer,
        detail: `No step waits for the signal "${name}", so it has no URL.`,
        hint: suggestClosestName(name, signalNames) ?? `Add a "wait" step with "signal": "${name}".`,
      });
    } else if (owner !== undefined && ownersByName.getOrInsert(name, owner) !== owner) {
      const firstOwner = ownersByName.get(name) ? `The subsaga at ${ownersByName.get(name)}` : 'The saga';
      issues.push({
        code: 'INVALID_REFERENCE',
        pointer,
        detail: `${firstOwner} also sends the URL of the signal "${name}" and waits for it, so one callback would end both waits.`,
        hint: 'Signal names belong to the whole saga. Give each wait its own name, or poll for the result.',
      });
    }
  }
}
