import { type ApplyResult, type KiwiFabricError, stringifyJson } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { locatePointer, type ResourceDocument } from '#client/resources';
import { ErrorList } from '../exit.ts';
import { appendHint } from '../terminal/failure.ts';
import type { Output } from '../terminal/output.ts';

const ACTION_STYLES = { create: 'green', update: 'yellow', delete: 'red' } as const;

/** Returns `error` with the file and the line of each issue in place of its JSON Pointer. */
export function locateIssues(error: KiwiFabricError, documents: readonly ResourceDocument[]): Error {
  if (!error.errors?.length) return error;
  return new ErrorList(
    error.errors.map(({ pointer, detail, hint }) => {
      const location = locatePointer(pointer, documents) ?? `--${pointer.split('/')[1]}`;
      return `${location}: ${appendHint(detail, hint)}`;
    }),
  );
}

export function printChanges(out: Output, { changes, unchangedCount }: ApplyResult, isDryRun: boolean): void {
  for (const { action, kind, name, differences } of changes) {
    out.printLine([ACTION_STYLES[action], action], ` ${kind} ${name}`);
    if (!isDryRun) continue;
    for (const { pointer, before, after } of differences) {
      if (before !== undefined) out.printLine(['red', `  - ${pointer}: ${stringifyJson(before)}`]);
      if (after !== undefined) out.printLine(['green', `  + ${pointer}: ${stringifyJson(after)}`]);
    }
  }
  const summary = `${formatCountWithNoun(changes.length, 'resource')} ${isDryRun ? 'would change' : 'changed'}`;
  out.printLine(`${summary}, ${unchangedCount} unchanged.`);
}
