import { IsOptional } from 'class-validator';
import { IsArrayOf, IsBoolean, IsIntegerInRange, IsNested, IsSingleLineString, isSingleLineString } from '#http/server';
import { IsHeaders, RestAuth } from '../rest/options.ts';

export class SoapOptions {
  @IsOptional() @IsNested(RestAuth) auth?: RestAuth;
  @IsOptional() @IsHeaders() headers?: Record<string, string>;
  @IsOptional() @IsBoolean() idempotent?: boolean;
  @IsOptional() @IsIntegerInRange(1, Number.MAX_SAFE_INTEGER) concurrency?: number;
  /** The URL for calls, which overrides the WSDL's address. */
  @IsOptional() @IsSingleLineString(4000) endpoint?: string;
  /** Sends the user name and password in a WS-Security header, and not as Basic credentials. */
  @IsOptional() @IsBoolean() wsSecurity?: boolean;
  /** The names of faults that leave no effect, in addition to those that the WSDL declares. */
  @IsOptional() @IsArrayOf('names of faults', (name) => isSingleLineString(name, 200)) refusals?: string[];
}

export class SoapTableOptions {
  @IsOptional() @IsSingleLineString(1000) rowsPath?: string;
}
