import { hash } from 'node:crypto';
import type { FastifyReply } from 'fastify';
import { FabricError } from '#errors';

export const IF_MATCH_HEADER = {
  name: 'if-match',
  required: false,
  description: 'The `etag` that was read. If it is no longer current, the response is 412 and nothing changes.',
};

const DIGEST_LENGTH = 22;

/** Returns a strong entity tag, with its quotes, that changes whenever one of `values` does. */
export function computeEntityTag(...values: readonly (string | number | null)[]): string {
  return `"${hash('sha256', JSON.stringify(values), 'base64url').slice(0, DIGEST_LENGTH)}"`;
}

/** Sets the `ETag` header of `reply` to that of `resource`, and returns `resource` as the body. */
export function sendWithEntityTag<Resource extends { etag: string }>(
  reply: FastifyReply,
  resource: Resource,
): Resource {
  reply.header('etag', resource.etag);
  return resource;
}

/**
 * Throws unless the `If-Match` header `ifMatch` is absent or matches `currentTag`, which is undefined if the resource
 * does not exist.
 */
export function assertEntityTagMatches(
  ifMatch: string | undefined,
  currentTag: string | undefined,
  resource: string,
): void {
  if (ifMatch === undefined) return;
  const expectedTags = ifMatch.split(',').map((tag) => tag.trim());
  if (currentTag !== undefined && (expectedTags.includes(currentTag) || expectedTags.includes('*'))) return;
  const detail =
    currentTag === undefined
      ? `The ${resource} does not exist, so "If-Match" does not match.`
      : `The ${resource} has changed: its ETag is ${currentTag}, which "If-Match" does not list.`;
  throw new FabricError('PRECONDITION_FAILED', detail, {
    hint: 'Nothing was changed. Read it again, and apply your change to that.',
  });
}
