import type { IncomingHttpHeaders } from 'node:http';
import { isJsonObject, type Json } from '#json';

/** A header, or a member of the object around a page's rows. */
interface MetadataField {
  /** The header's name, or the member's path. */
  readonly path: string;
  /** The last name of `path`, in lower case and without punctuation. */
  readonly name: string;
  readonly value: Json;
}

interface PageResponse {
  readonly headers: IncomingHttpHeaders;
  readonly body: Json;
  readonly rows: readonly Json[];
}

const MAX_METADATA_DEPTH = 3;
const NEXT_POSITION_NAME =
  /^(x|odata)?(next(page|records)?(url|uri|link|href|token|cursor|offset|marker|key|number)?|(xms)?continuation(token)?|lastevaluatedkey)$/;
/** Some services send these on a last page too, so a false `has_more` overrides them. */
const CURSOR_NAME = /^(cursor|endcursor|offset)$/;
const HAS_MORE_NAME = /^(has(more|next)(page|pages|items|results)?|more(records|results)?|istruncated)$/;
const IS_LAST_NAME = /^((is)?last(page)?|done)$/;
const TOTAL_ROWS_NAME =
  /^((x|xwp)?total(count|items|elements|results|records|entries|rows|size|hits)?|odatacount|numfound)$/;
const PAGE_COUNT_NAME = /^((x|xwp)?totalpages|pagecount|pages|lastpage)$/;
const FAILURE_STATUS = /^(error|fail(ed|ure)?)$/i;
/** Excludes 404, which some services put in the body of an empty result. */
const HTTP_ERROR_STATUS = /^(?!404)[45]\d\d$/;

/** Returns the number of rows in the whole table, if the response states it under a conventional name. */
export function findTotalRowCount(page: PageResponse): number | undefined {
  const totals = listMetadataFields(page).filter(({ name }) => TOTAL_ROWS_NAME.test(name));
  return totals.map(({ value }) => toCount(value)).find((total) => total !== undefined);
}

/** Returns the path of a member or header which, by common convention, says that the first `page` is not the last. */
export function findNextPageIndicator(page: PageResponse): string | undefined {
  const fields = listMetadataFields(page);
  const getHasMore = ({ name, value }: MetadataField): boolean | undefined => {
    if (typeof value !== 'boolean') return undefined;
    return HAS_MORE_NAME.test(name) ? value : IS_LAST_NAME.test(name) ? !value : undefined;
  };
  if (fields.some((field) => getHasMore(field) === false)) return undefined;
  const isPosition = ({ name, value }: MetadataField): boolean =>
    NEXT_POSITION_NAME.test(name)
      ? isPresent(value)
      : CURSOR_NAME.test(name) && typeof value === 'string' && !/^\d*$/.test(value);
  const exceedsPage = ({ name, value }: MetadataField): boolean =>
    PAGE_COUNT_NAME.test(name)
      ? (toCount(value) ?? 0) > 1
      : (name === 'count' || TOTAL_ROWS_NAME.test(name)) && (toCount(value) ?? 0) > page.rows.length;
  return (fields.find(isPosition) ?? fields.find(getHasMore) ?? fields.find(exceedsPage))?.path;
}

/** Whether a 2xx body reports an error, as GraphQL and RPC-style services do. */
export function isErrorBody(body: Json): boolean {
  if (!isJsonObject(body)) return false;
  const { error, errors, errcode, errorCode, error_code, ok, success, status, statusCode, code } = body;
  if ([error, errors].some(isPresent) || ok === false || success === false) return true;
  if (typeof status === 'string' && FAILURE_STATUS.test(status)) return true;
  const isHttpError = (value: Json = null): boolean => HTTP_ERROR_STATUS.test(String(toCount(value)));
  const isNonZero = (value: Json = null): boolean => ![undefined, 0, 200].includes(toCount(value));
  return [status, statusCode, code].some(isHttpError) || [errcode, errorCode, error_code].some(isNonZero);
}

function listMetadataFields({ headers, body, rows }: PageResponse): MetadataField[] {
  const fields: MetadataField[] = [];
  const addField = (path: string, key: string, value: Json): void =>
    void fields.push({ path, name: key.toLowerCase().replace(/[^a-z]/g, ''), value });
  const addMembers = (parent: Json, prefix: string, depth: number): void => {
    if (!isJsonObject(parent) || depth > MAX_METADATA_DEPTH) return;
    for (const [key, value] of Object.entries(parent)) {
      if (value === rows) continue;
      const isLinkList =
        Array.isArray(value) && value.some((link) => isJsonObject(link) && (link.rel ?? link.relation) === 'next');
      addField(prefix + key, isLinkList ? 'next' : key, value);
      addMembers(value, `${prefix}${key}.`, depth + 1);
    }
  };
  addMembers(body, '', 1);
  for (const [name, value] of Object.entries(headers)) addField(name, name, String(value));
  const rangeTotal = /\/(\d+)$/.exec(headers['content-range'] ?? '')?.[1];
  if (rangeTotal !== undefined) addField('content-range', 'total', rangeTotal);
  return fields;
}

function isPresent(value: Json | undefined): boolean {
  return isJsonObject(value) || Array.isArray(value) ? Object.values(value).some(Boolean) : Boolean(value);
}

function toCount(value: Json): number | undefined {
  return (typeof value === 'number' || typeof value === 'string') && /^\d+$/.test(String(value))
    ? Number(value)
    : undefined;
}
