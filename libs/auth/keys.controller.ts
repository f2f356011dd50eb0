import { Body, Controller, Delete, Get, Headers, Param, Post, Put, Res } from '@nestjs/common';
import { ApiBody, ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag, validateDto } from '#http/server';
import { isJsonObject } from '#json';
import { CreatedKeyDto, KeyChangeDto, KeyDto, KeyListDto, NewKeyDto } from './keys.dto.ts';
import { ApiKeyService } from './api-key.service.ts';
import { Caller, type Principal, Requires } from './scopes.ts';

const RESETTABLE_FIELDS = ['areas', 'team', 'sources', 'definitions', 'inlineSteps', 'expiresAt'];
/** Ignored in a request, so that a listed key can be edited and sent back. */
const RESPONSE_ONLY_FIELDS = ['id', 'createdAt', 'prefix', 'lastUsedAt', 'etag'];

@Controller('api/keys')
export class KeysController {
  constructor(private readonly apiKeyService: ApiKeyService) {}

  /** Create an API key. */
  @Post()
  @Requires('admin')
  create(@Body() body: NewKeyDto, @Caller() caller: Principal): Promise<CreatedKeyDto> {
    return this.apiKeyService.create(body, caller);
  }

  /** List the keys that are not revoked. */
  @Get()
  @Requires('admin')
  async list(): Promise<KeyListDto> {
    return { keys: await this.apiKeyService.list() };
  }

  /** Change a key's name, scopes, grants or expiry. */
  @Put(':id')
  @Requires('admin')
  @ApiBody({ type: KeyChangeDto })
  @ApiHeader(IF_MATCH_HEADER)
  async update(
    @Param('id') id: string,
    @Body() body: unknown,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<KeyDto> {
    const fields = isJsonObject(body) ? body : {};
    for (const field of RESPONSE_ONLY_FIELDS) delete fields[field];
    // Validation removes null values.
    const resets = Object.fromEntries(
      RESETTABLE_FIELDS.filter((field) => fields[field] === null).map((field) => [field, null]),
    );
    const change = { ...validateDto(KeyChangeDto, body), ...resets };
    return sendWithEntityTag(reply, await this.apiKeyService.update(id, change, caller, ifMatch));
  }

  /** Revoke a key. */
  @Delete(':id')
  @Requires('admin')
  async revoke(@Param('id') id: string, @Caller() caller: Principal): Promise<MessageDto> {
    await this.apiKeyService.revoke(id, caller);
    return { message: 'The key is revoked.' };
  }
}
