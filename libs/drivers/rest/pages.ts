import type { IncomingHttpHeaders } from 'node:http';
import { isJsonNumber, isJsonObject, type Json } from '#json';
import type { RestPaging } from './options.ts';

export interface Page {
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: Json;
  readonly rows: readonly Json[];
}

/** Returns the value at a `path` such as `data.items`. The path may start with `$`, which alone means `root`. */
export function getValueAtPath(root: Json, path: string): Json | undefined {
  const names = path
    .replace(/^\$(\.|$)/, '')
    .split('.')
    .filter(Boolean);
  return resolvePath(root, names);
}

/** The last name may contain dots, like `@odata.nextLink`. A path through a null yields null. */
function resolvePath(value: Json, names: readonly string[]): Json | undefined {
  if (names.length === 0 || value === null) return value;
  if (!isJsonObject(value)) return undefined;
  const [firstName, fullPath] = [names[0]!, names.join('.')];
  if (Object.hasOwn(value, fullPath)) return value[fullPath];
  return Object.hasOwn(value, firstName) ? resolvePath(value[firstName]!, names.slice(1)) : undefined;
}

export function getPositionParameter({ type, parameter }: RestPaging): string {
  return parameter ?? type;
}

export function buildFirstPageUrl(resource: URL, paging: RestPaging): URL {
  const url = new URL(resource);
  const { type, start = type === 'page' ? 1 : 0, size, sizeParameter = 'limit' } = paging;
  if (type === 'page' || type === 'offset') url.searchParams.set(getPositionParameter(paging), String(start));
  if (size !== undefined) url.searchParams.set(sizeParameter, String(size));
  return url;
}

/**
 * Returns the next page's URL, which may be relative. A short page is not taken as the last, because services cap the
 * size.
 */
export function findNextPageUrl({ url, headers, body, rows }: Page, paging: RestPaging): string | undefined {
  if (paging.type === 'none') return undefined;
  const parameter = getPositionParameter(paging);
  const buildPageUrl = (position: string | number): string => {
    const nextUrl = new URL(url);
    nextUrl.searchParams.set(parameter, String(position));
    return nextUrl.href;
  };
  if (paging.type === 'page' || paging.type === 'offset') {
    const step = paging.type === 'page' ? 1 : rows.length;
    return rows.length === 0 ? undefined : buildPageUrl(Number(url.searchParams.get(parameter)) + step);
  }
  if (paging.nextPath === undefined) return findNextLink(headers);
  const nextValue = getValueAtPath(body, paging.nextPath);
  if (!isJsonNumber(nextValue) && (typeof nextValue !== 'string' || nextValue === '')) return undefined;
  return paging.type === 'cursor' ? buildPageUrl(String(nextValue)) : String(nextValue);
}

/**
 * Whether `nextPath` appears to be misconfigured. Services omit the member from a last page, but a first page must have it if any other
 * value in the response could be a position.
 */
export function hasInvalidNextPath({ headers, body, rows }: Page, paging: RestPaging, isFirst: boolean): boolean {
  const { type, nextPath, mayOmitNext } = paging;
  if (nextPath === undefined || (type !== 'cursor' && type !== 'link')) return false;
  const nextValue = getValueAtPath(body, nextPath);
  if (nextValue !== undefined) return nextValue === true || isJsonObject(nextValue) || Array.isArray(nextValue);
  if (!isFirst || mayOmitNext || rows.length === 0) return false;
  const mayHoldPosition = (value: Json): boolean =>
    isJsonObject(value) || Array.isArray(value)
      ? value !== rows && Object.values(value).some(mayHoldPosition)
      : !!value;
  return mayHoldPosition(body) || findNextLink(headers) !== undefined;
}

/** RFC 8288: a link may have several relations, in any letter case. */
function findNextLink({ link = [] }: IncomingHttpHeaders): string | undefined {
  const header = [link].flat().join();
  for (const [, target, parameters] of header.matchAll(/<([^<>]*)>((?:"[^"]*"|[^"<])*)/g)) {
    const [, quotedRel, unquotedRel] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))/i.exec(parameters!) ?? [];
    if ((quotedRel ?? unquotedRel ?? '').toLowerCase().split(' ').includes('next')) return target;
  }
  return undefined;
}
