import { IsOptional } from 'class-validator';
import { isJsonObject } from '#json';
import { isHeaderName, isHeaderValue } from '#connector';
import { FabricError } from '#errors';
import {
  Is,
  IsBoolean,
  IsIntegerInRange,
  IsNested,
  IsNonBlank,
  IsOneOf,
  IsSingleLineString,
  isSingleLineString,
  IsText,
  validateDto,
} from '#http/server';

const HEADER_TEXT = 'one line of Latin-1 text';

export class RestAuth {
  @IsOneOf(['bearer', 'basic', 'header', 'oauth2']) type!: 'bearer' | 'basic' | 'header' | 'oauth2';
  /** Each secret defaults to the source's `password`. */
  @IsOptional() @Is(HEADER_TEXT, isHeaderValue) token?: string;
  @IsOptional() @IsSingleLineString(1000) username?: string;
  @IsOptional() @IsSingleLineString(10_000) password?: string;
  @IsOptional() @Is('a header name', isHeaderName) name?: string;
  @IsOptional() @Is(HEADER_TEXT, isHeaderValue) value?: string;
  @IsOptional() @IsSingleLineString(4000) tokenUrl?: string;
  @IsOptional() @IsSingleLineString(1000) clientId?: string;
  @IsOptional() @IsSingleLineString(10_000) clientSecret?: string;
  /** Where the token request carries the client's id and secret. */
  @IsOptional() @IsOneOf(['basic', 'body']) clientAuth?: 'basic' | 'body';
  @IsOptional() @IsSingleLineString(4000) scope?: string;
  @IsOptional() @IsSingleLineString(4000) audience?: string;
  @IsOptional() @IsSingleLineString(4000) resource?: string;
}

export class RestPaging {
  @IsOneOf(['page', 'offset', 'cursor', 'link', 'none']) type!: 'page' | 'offset' | 'cursor' | 'link' | 'none';
  /** The query parameter that takes the position. It defaults to the name of the `type`. */
  @IsOptional() @IsSingleLineString(200) parameter?: string;
  @IsOptional() @IsIntegerInRange(0, 1) start?: number;
  @IsOptional() @IsIntegerInRange(1, 1_000_000) size?: number;
  @IsOptional() @IsSingleLineString(200) sizeParameter?: string;
  /** The path in the response body of the next cursor, or of the next page's URL. */
  @IsOptional() @IsSingleLineString(1000) nextPath?: string;
  /** Whether a single-page result may lack `nextPath`, which otherwise indicates a wrong path. */
  @IsOptional() @IsBoolean() mayOmitNext?: boolean;
}

/** A capability's options. A source may set them as defaults for all its capabilities. */
export class RestTableOptions {
  @IsOptional() @IsText() rowsPath?: string;
  /** The path of the row in a single-row response. */
  @IsOptional() @IsText() rowPath?: string;
  @IsOptional() @IsNested(RestPaging) paging?: RestPaging;
  @IsOptional()
  @Is(
    'an object that maps columns to the names of query parameters',
    (names) => isJsonObject(names) && Object.values(names).every((name) => isSingleLineString(name, 200)),
  )
  filterParameters?: Record<string, string>;
  /** Whether a POST never returns an existing row, even with a status other than 201. */
  @IsOptional() @IsBoolean() postAlwaysCreates?: boolean;
  /** The fields that the service sets itself. It replaces the default list of conventional names. */
  @IsOptional()
  @Is(
    'an array of field names',
    (names) => Array.isArray(names) && names.every((name) => isSingleLineString(name, 200)),
  )
  maintainedFields?: string[];
}

export function parseTableOptions(input: object = {}): RestTableOptions {
  return validatePaging(validateDto(RestTableOptions, input, '/options'));
}

export function validatePaging(options: RestTableOptions): RestTableOptions {
  if (options.paging?.type !== 'cursor' || options.paging.nextPath !== undefined) return options;
  throw new FabricError(
    'INVALID_FIELD',
    'Paging by cursor needs "nextPath", the path of the next cursor in a response.',
    {
      pointer: '/options/paging/nextPath',
    },
  );
}

export function IsHeaders(): PropertyDecorator {
  return Is(
    `an object that maps header names to ${HEADER_TEXT}`,
    (headers) =>
      isJsonObject(headers) &&
      Object.entries(headers).every(([name, value]) => isHeaderName(name) && isHeaderValue(value)),
  );
}

export class RestOptions extends RestTableOptions {
  @IsOptional() @IsNested(RestAuth) auth?: RestAuth;
  @IsOptional() @IsHeaders() headers?: Record<string, string>;
  @IsOptional() @IsBoolean() idempotent?: boolean;
  @IsOptional() @IsBoolean() rejectsLateRequests?: boolean;
  @IsOptional() @IsNonBlank() successWhen?: string;
  @IsOptional() @IsNonBlank() compensationSuccessWhen?: string;
  @IsOptional() @IsNonBlank() retryWhen?: string;
  @IsOptional() @IsIntegerInRange(1, Number.MAX_SAFE_INTEGER) concurrency?: number;
}
