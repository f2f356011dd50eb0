import type { HttpService } from '#connector';
import { isJsonNumber, type Json } from '#json';
import type { ReferenceResolver } from '../../references/resolver.ts';

/** What a relative URL is resolved against. */
export type BaseUrl = Pick<HttpService, 'origin' | 'basePath'>;

export interface ResolvedUrl {
  readonly origin: string;
  /** The path and the query, percent-encoded. */
  readonly path: string;
}

const ABSOLUTE_URL = /^([a-z][a-z\d+.-]*:\/\/[^/?#]*)(.*)$/is;
/** A path that has no placeholder and needs no encoding. */
const LITERAL_PATH = /^\/[\w/.-]*$/;
const PATH_AND_QUERY = /^([^?#]*)([^#]*)/;
const PLACEHOLDER_PATTERN = /\{([^{}/]+)\}/g;
const DOT_SEGMENT = /^(?:\.|%2e){0,2}$/i;
const UNSAFE_CHARACTERS = /[^\w\-.~!$&'()*+,;=:@/?%[\]]+/g;

/** Replaces the placeholders of `template`. No value can change the origin, or escape its path segment. */
export function resolveUrl(
  resolver: ReferenceResolver,
  template: string,
  pointer: string,
  baseUrl?: BaseUrl,
): ResolvedUrl | undefined {
  if (baseUrl && LITERAL_PATH.test(template)) return { origin: baseUrl.origin, path: baseUrl.basePath + template };
  const [, authority, remainder = template] = ABSOLUTE_URL.exec(template) ?? [];
  const origin = authority === undefined ? baseUrl?.origin : parseOrigin(authority);
  if (origin === undefined) {
    const detail =
      authority === undefined
        ? 'A relative URL needs a "dataSource".'
        : 'A URL must start with http:// or https:// and a host, with no placeholder, user name or password in it.';
    resolver.addIssue('INVALID_FIELD', pointer, detail);
    return undefined;
  }
  const [, pathTemplate = '', queryTemplate = ''] = PATH_AND_QUERY.exec(remainder)!;
  const basePath = authority === undefined ? baseUrl!.basePath : '';
  const path = pathTemplate.includes('{')
    ? pathTemplate
        .split('/')
        .map((segment) => resolveSegment(resolver, segment, pointer))
        .join('/')
    : pathTemplate;
  const fullPath = basePath + (path === '' || path.startsWith('/') ? path : `/${path}`);
  const pathAndQuery = (fullPath || '/') + replacePlaceholders(resolver, queryTemplate, pointer);
  return { origin, path: pathAndQuery.replace(UNSAFE_CHARACTERS, encodeComponent) };
}

/** Lists the names of the placeholders that `resolveUrl` replaces. */
export function listPlaceholderNames(template: string): string[] {
  const [, path = '', query = ''] = PATH_AND_QUERY.exec(template)!;
  return [...path.matchAll(PLACEHOLDER_PATTERN), ...query.matchAll(PLACEHOLDER_PATTERN)].map(([, name]) => name!);
}

/** Returns the origin of an absolute `template`. */
export function getTemplateOrigin(template: string): string | undefined {
  return URL.parse(ABSOLUTE_URL.exec(template)?.[1] ?? '')?.origin;
}

function parseOrigin(authority: string): string | undefined {
  if (!/^https?:\/\/[^{}@\\]+$/i.test(authority)) return undefined;
  return URL.parse(authority)?.origin;
}

function resolveSegment(resolver: ReferenceResolver, template: string, pointer: string): string {
  const segment = replacePlaceholders(resolver, template, pointer);
  if (segment !== template && DOT_SEGMENT.test(segment)) {
    resolver.addIssue('INVALID_FIELD', pointer, `${template} is "${segment}", which would name another path.`);
  }
  return segment;
}

function replacePlaceholders(resolver: ReferenceResolver, template: string, pointer: string): string {
  return template.replace(PLACEHOLDER_PATTERN, (placeholder, name: string) => {
    const text = formatScalar(resolver.resolveParameter(name, pointer));
    if (text !== undefined) return encodeComponent(text);
    resolver.addIssue('INVALID_FIELD', pointer, `${placeholder} must be text, a number or a boolean.`);
    return placeholder;
  });
}

/** Returns undefined for null, an array or an object. */
export function formatScalar(value: Json): string | undefined {
  return typeof value === 'string' || typeof value === 'boolean' || isJsonNumber(value) ? value.toString() : undefined;
}

function encodeComponent(text: string): string {
  // encodeURIComponent throws on a lone surrogate.
  return encodeURIComponent(text.toWellFormed());
}
