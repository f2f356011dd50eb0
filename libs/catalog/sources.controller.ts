import { Body, Controller, Delete, Get, Headers, HttpCode, Param, Post, Put, Query, Res } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal } from '#auth';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag } from '#http/server';
import { DiscoveryService } from './discovery.service.ts';
import { RequiresCatalogWrite, RequiresCatalogRead } from './authorization.ts';
import {
  DiscoveryDto,
  DiscoveryRequestDto,
  NewSourceDto,
  SourceChangeDto,
  SourceDeletionQueryDto,
  SourceDto,
  SourceListDto,
  SourceTestDto,
} from './sources.dto.ts';
import { DataSourceService } from './data-source.service.ts';

@Controller('api/datasources')
export class SourcesController {
  constructor(
    private readonly dataSourceService: DataSourceService,
    private readonly discoveryService: DiscoveryService,
  ) {}

  /** Register a data source. */
  @Post()
  @RequiresCatalogWrite()
  create(@Body() body: NewSourceDto, @Caller() caller: Principal): Promise<SourceDto> {
    return this.dataSourceService.create(body, caller);
  }

  /** List the data sources. */
  @Get()
  @RequiresCatalogRead()
  async list(@Caller() caller: Principal): Promise<SourceListDto> {
    return { dataSources: await this.dataSourceService.list(caller) };
  }

  /** Read a data source. */
  @Get(':name')
  @RequiresCatalogRead()
  async get(@Param('name') name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<SourceDto> {
    return sendWithEntityTag(reply, await this.dataSourceService.get(name));
  }

  /** Change a data source. */
  @Put(':name')
  @RequiresCatalogWrite()
  @ApiHeader(IF_MATCH_HEADER)
  async update(
    @Param('name') name: string,
    @Body() body: SourceChangeDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<SourceDto> {
    return sendWithEntityTag(reply, await this.dataSourceService.update(name, body, caller, ifMatch));
  }

  /** Delete a data source that nothing uses. */
  @Delete(':name')
  @RequiresCatalogWrite()
  async delete(
    @Param('name') name: string,
    @Query() { cascade }: SourceDeletionQueryDto,
    @Caller() caller: Principal,
  ): Promise<MessageDto> {
    await this.dataSourceService.delete(name, caller, cascade === 'true');
    return { message: `The data source "${name}" is deleted.` };
  }

  /** Test the connection to a data source. */
  @Post(':name/test')
  @HttpCode(200)
  @RequiresCatalogWrite()
  test(@Param('name') name: string): Promise<SourceTestDto> {
    return this.dataSourceService.test(name);
  }

  /** List a source's tables, and optionally register them or refresh their columns. */
  @Post(':name/discover')
  @HttpCode(200)
  @RequiresCatalogWrite()
  async discover(
    @Param('name') name: string,
    @Body() body: DiscoveryRequestDto,
    @Caller() caller: Principal,
  ): Promise<DiscoveryDto> {
    return { tables: await this.discoveryService.discover(await this.dataSourceService.getSource(name), body, caller) };
  }
}
