import pLimit from 'p-limit';
import type { EntityManager } from 'typeorm';
import { FabricError, throwIfInvalid } from '#errors';

/** A resource of a request, with the JSON Pointer at which its errors are reported. */
export interface Located<Body> {
  readonly pointer: string;
  readonly body: Body;
}

/** Runs `callback`, and prefixes `pointer` to the pointers of a `FabricError` that it throws. */
export async function runAtPointer<Result>(pointer: string, callback: () => Promise<Result> | Result): Promise<Result> {
  try {
    return await callback();
  } catch (error) {
    if (!(error instanceof FabricError)) throw error;
    const { code, message: detail, hint } = error;
    const issues = error.issues.length > 0 ? error.issues : [{ code, detail, hint, pointer: '' }];
    throw new FabricError(code, detail, {
      hint,
      issues: issues.map((issue) => ({ ...issue, pointer: pointer + issue.pointer })),
    });
  }
}

/** Returns `edit` with its errors reported at `pointer`. */
export function withPointer(
  pointer: string,
  edit: (manager: EntityManager) => Promise<unknown>,
): (manager: EntityManager) => Promise<unknown> {
  return (manager) => runAtPointer(pointer, () => edit(manager));
}

/**
 * Maps `resources` with up to `concurrency` calls at a time, and keeps their order. If any of the calls throws, throws one
 * error with the issues of all of them. After an error other than a `FabricError`, starts no further call.
 */
export async function mapResources<Body, Result>(
  resources: readonly Located<Body>[],
  callback: (body: Body, pointer: string) => Promise<Result> | Result,
  concurrency = 1,
): Promise<Result[]> {
  const results: Result[] = [];
  const unexpectedErrors: unknown[] = [];
  const issuesByResource = await pLimit(concurrency).map(resources, async ({ pointer, body }, index) => {
    try {
      if (unexpectedErrors.length === 0) results[index] = await runAtPointer(pointer, () => callback(body, pointer));
    } catch (error) {
      if (error instanceof FabricError) return error.issues;
      unexpectedErrors.push(error);
    }
    return [];
  });
  if (unexpectedErrors.length > 0) throw unexpectedErrors[0];
  throwIfInvalid(issuesByResource.flat());
  return results;
}
