import { isHeaderName, isHeaderValue } from '#connector';
import { appendPointer } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import type { HttpStep } from '../../model/request.ts';
import type { Phase } from '../../model/state.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';
import { type BaseUrl, formatScalar, type ResolvedUrl, resolveUrl } from './url.ts';

/** An HTTP request as its step describes it, without the source's credentials. Header names are in lower case. */
export interface Call extends ResolvedUrl {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Json;
}

/** The fields of a step that describe one of its two requests, before references are resolved. */
interface CallTemplate {
  readonly fieldPrefix: 'action' | 'compensation';
  readonly method: string;
  readonly url: string;
  readonly headers?: JsonObject;
  readonly body?: Json;
  readonly bodyPointer: string;
}

/** Leaves a relative URL relative, for callers whose result must not depend on the current catalog. */
export const EMPTY_BASE_URL: BaseUrl = { origin: '', basePath: '' };

export function getCallTemplate(step: HttpStep, phase: Phase): CallTemplate {
  return phase === 'action'
    ? {
        fieldPrefix: 'action',
        method: step.actionMethod ?? 'POST',
        url: step.actionUrl,
        headers: step.actionHeaders,
        body: step.actionBody ?? step.payload,
        bodyPointer: step.actionBody === undefined ? '/payload' : '/actionBody',
      }
    : {
        fieldPrefix: 'compensation',
        method: step.compensationMethod ?? 'POST',
        url: step.compensationUrl!,
        headers: step.compensationHeaders,
        body: step.compensationBody,
        bodyPointer: '/compensationBody',
      };
}

export function isReadOnlyMethod(method: string): boolean {
  return method === 'GET' || method === 'HEAD';
}

/** Returns undefined if the URL is invalid. `resolver` receives every issue. */
export function buildCall(
  resolver: ReferenceResolver,
  step: HttpStep,
  phase: Phase,
  baseUrl?: BaseUrl,
): Call | undefined {
  const template = getCallTemplate(step, phase);
  const { fieldPrefix, method, bodyPointer } = template;
  const url = resolveUrl(resolver, template.url, `/${fieldPrefix}Url`, baseUrl);
  const headers = template.headers ? buildCallHeaders(resolver, template.headers, `/${fieldPrefix}Headers`) : {};
  const body = template.body === undefined ? undefined : resolver.resolve(template.body, bodyPointer);
  if (body !== undefined && isReadOnlyMethod(method))
    resolver.addIssue('INVALID_FIELD', bodyPointer, `A ${method} request has no body.`);
  return url && { method, origin: url.origin, path: url.path, headers, body };
}

/** Names a request in messages. The query is omitted, because it may contain a secret. */
export function formatCallLabel(step: HttpStep, phase: Phase): string {
  const { method, url } = getCallTemplate(step, phase);
  return `${method} ${url.split('?', 1)[0]}`;
}

/** Returns the `Idempotency-Key` of a task. `version` is the task's `idempotencyKeyVersion`. */
export function buildIdempotencyKey(internalSagaId: string, stepIndex: number, phase: Phase, version = 0): string {
  if (phase === 'undo') return `${internalSagaId}.${stepIndex}.undo${version || ''}`;
  return version === 0 ? `${internalSagaId}.${stepIndex}` : `${internalSagaId}.${stepIndex}.${version}`;
}

export function buildCallHeaders(
  resolver: ReferenceResolver,
  template: JsonObject,
  headersPointer: string,
): Record<string, string> {
  const resolvedHeaders = resolver.resolve(template, headersPointer);
  if (!isJsonObject(resolvedHeaders)) {
    if (resolvedHeaders !== UNRESOLVED)
      resolver.addIssue('INVALID_FIELD', headersPointer, 'Expected an object that maps each header to its value.');
    return {};
  }
  const entries = Object.entries(resolvedHeaders).map(([name, value]): [string, string] => {
    const pointer = appendPointer(headersPointer, name);
    const text = formatScalar(value);
    if (!isHeaderName(name)) {
      resolver.addIssue('INVALID_FIELD', pointer, `"${name}" is not a header that a step can set.`);
    } else if (!isHeaderValue(text)) {
      resolver.addIssue('INVALID_FIELD', pointer, `The header "${name}" must be one line of Latin-1 text.`);
    }
    return [name.toLowerCase(), text ?? ''];
  });
  return Object.fromEntries(entries);
}
