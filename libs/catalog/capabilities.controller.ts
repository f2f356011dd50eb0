import { Body, Controller, Delete, Get, Headers, Param, Post, Put, Res } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal } from '#auth';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag } from '#http/server';
import { CapabilityChangeDto, CapabilityDto, CapabilityListDto, NewCapabilityDto } from './capabilities.dto.ts';
import { CapabilityService } from './capability.service.ts';
import { RequiresCatalogWrite, RequiresCatalogRead } from './authorization.ts';

@Controller('api/capabilities')
export class CapabilitiesController {
  constructor(private readonly capabilityService: CapabilityService) {}

  /** Register a table or a procedure. */
  @Post()
  @RequiresCatalogWrite()
  create(@Body() body: NewCapabilityDto, @Caller() caller: Principal): Promise<CapabilityDto> {
    return this.capabilityService.create(body, caller);
  }

  /** List the capabilities. */
  @Get()
  @RequiresCatalogRead()
  async list(@Caller() caller: Principal): Promise<CapabilityListDto> {
    return { capabilities: await this.capabilityService.list(caller) };
  }

  /** Read a capability. */
  @Get(':tableName')
  @RequiresCatalogRead()
  async get(
    @Param('tableName') tableName: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<CapabilityDto> {
    return sendWithEntityTag(reply, await this.capabilityService.get(tableName));
  }

  /** Change a capability, or read its columns again. */
  @Put(':tableName')
  @RequiresCatalogWrite()
  @ApiHeader(IF_MATCH_HEADER)
  async update(
    @Param('tableName') tableName: string,
    @Body() body: CapabilityChangeDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<CapabilityDto> {
    return sendWithEntityTag(reply, await this.capabilityService.update(tableName, body, caller, ifMatch));
  }

  /** Delete a capability that nothing uses. */
  @Delete(':tableName')
  @RequiresCatalogWrite()
  async delete(@Param('tableName') tableName: string, @Caller() caller: Principal): Promise<MessageDto> {
    await this.capabilityService.delete(tableName, caller);
    return { message: `The capability "${tableName}" is deleted.` };
  }
}
