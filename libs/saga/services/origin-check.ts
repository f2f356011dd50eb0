import { hasScope, type Principal } from '#auth';
import type { CatalogSnapshot } from '#catalog';
import { FabricError } from '#errors';
import { isBlockedHost } from '#http/client';
import { findSourceByOrigin, type planSaga } from '../core/index.ts';
import type { ParsedRequest } from './parse-request.ts';
import { findAuthor } from './subsaga-definitions.service.ts';

type UnregisteredOrigins = ReturnType<typeof planSaga>['unregisteredOrigins'];

const WEBHOOK_POINTER = '/webhookUrl';

/** Throws if a saga would call a link-local address, or an origin that whoever wrote the URL may not call. */
export function assertOriginsAllowed(
  unregisteredOrigins: UnregisteredOrigins,
  { request, definition, author }: ParsedRequest,
  caller: Principal,
  callerCatalog: CatalogSnapshot,
): void {
  const isWebhookFromCaller = definition !== undefined && 'webhookUrl' in definition.submitted;
  for (const { origin, pointer, definition: subsagaDefinition } of unregisteredOrigins) {
    if (isBlockedHost(new URL(origin).hostname))
      throw new FabricError('URL_NOT_ALLOWED', `${origin} is a link-local address, which is never called.`, {
        pointer,
      });
    if (!(isWebhookFromCaller && pointer === WEBHOOK_POINTER))
      assertMayCallAnyOrigin(subsagaDefinition ? findAuthor(subsagaDefinition)! : (author ?? caller), origin, pointer);
  }
  if (!isWebhookFromCaller || request.webhookUrl === undefined) return;
  const { origin } = new URL(request.webhookUrl);
  if (!findSourceByOrigin(callerCatalog, origin)) assertMayCallAnyOrigin(caller, origin, WEBHOOK_POINTER);
}

function assertMayCallAnyOrigin(principal: Principal, origin: string, pointer: string): void {
  if (hasScope(principal, 'admin')) return;
  throw new FabricError('URL_NOT_ALLOWED', `${origin} is not a registered source, so only an admin key may call it.`, {
    pointer,
    hint: 'An admin can register it: POST /api/datasources.',
  });
}
