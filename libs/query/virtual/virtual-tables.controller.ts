import { Body, Controller, Delete, Get, Headers, Param, Post, Put, Res } from '@nestjs/common';
import { ApiHeader, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag } from '#http/server';
import { LineageService } from './lineage.service.ts';
import {
  LineageDto,
  NewVirtualTableDto,
  VirtualTableChangeDto,
  VirtualTableDto,
  VirtualTableListDto,
} from './virtual-tables.dto.ts';
import { VirtualTableService } from './virtual-table.service.ts';

@Controller('api')
export class VirtualTablesController {
  constructor(
    private readonly virtualTableService: VirtualTableService,
    private readonly lineageService: LineageService,
  ) {}

  /** Save a query as a virtual table. */
  @Post('virtual-tables')
  @Requires('define')
  create(@Body() body: NewVirtualTableDto, @Caller() caller: Principal): Promise<VirtualTableDto> {
    return this.virtualTableService.create(body, caller);
  }

  /** List the virtual tables. */
  @Get('virtual-tables')
  @Requires('query', 'define')
  async list(@Caller() caller: Principal): Promise<VirtualTableListDto> {
    return { virtualTables: await this.virtualTableService.list(caller) };
  }

  /** Read a virtual table. */
  @Get('virtual-tables/:name')
  @Requires('query', 'define')
  async get(
    @Param('name') name: string,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<VirtualTableDto> {
    return sendWithEntityTag(reply, await this.virtualTableService.get(name, caller));
  }

  /** Change a virtual table. */
  @Put('virtual-tables/:name')
  @Requires('define')
  @ApiHeader(IF_MATCH_HEADER)
  async update(
    @Param('name') name: string,
    @Body() body: VirtualTableChangeDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<VirtualTableDto> {
    return sendWithEntityTag(reply, await this.virtualTableService.update(name, body, caller, ifMatch));
  }

  /** Delete a virtual table that no other uses. */
  @Delete('virtual-tables/:name')
  @Requires('define')
  async delete(@Param('name') name: string, @Caller() caller: Principal): Promise<MessageDto> {
    await this.virtualTableService.delete(name, caller);
    return { message: `The virtual table "${name}" is deleted.` };
  }

  /** Trace a table or a virtual table, and each of its columns, down to the sources. */
  @Get('lineage/:name')
  @ApiOperation({ operationId: 'VirtualTablesController_trace' })
  @Requires('query')
  getLineage(@Param('name') name: string, @Caller() caller: Principal): Promise<LineageDto> {
    return this.lineageService.getLineage(name, caller);
  }
}
