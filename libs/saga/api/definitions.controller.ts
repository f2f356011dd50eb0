import { Body, Controller, Delete, Get, Headers, Param, Put, Query, Res } from '@nestjs/common';
import { ApiBody, ApiCreatedResponse, ApiHeader, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag } from '#http/server';
import { DefinitionService } from '../services/definition.service.ts';
import {
  DefinitionBodyDto,
  DefinitionDto,
  DefinitionListDto,
  SaveDefinitionQueryDto,
  VersionQueryDto,
} from './dto/definitions.dto.ts';

@Controller('api/saga-definitions')
export class DefinitionsController {
  constructor(private readonly definitions: DefinitionService) {}

  /** List the latest version of each saga definition. */
  @Get()
  @Requires('saga', 'define')
  @ApiOperation({ operationId: 'DefinitionsController_list' })
  async listDefinitions(@Caller() caller: Principal): Promise<DefinitionListDto> {
    return { definitions: await this.definitions.listDefinitions(caller) };
  }

  /** Read a saga definition. */
  @Get(':name')
  @Requires('saga', 'define')
  @ApiOperation({ operationId: 'DefinitionsController_get' })
  async getDefinition(
    @Param('name') name: string,
    @Query() { version }: VersionQueryDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<DefinitionDto> {
    return sendWithEntityTag(reply, await this.definitions.getDefinition(name, caller, Number(version) || undefined));
  }

  /** Save a saga definition. A changed body becomes its next version. */
  @Put(':name')
  @Requires('define')
  @ApiBody({ type: DefinitionBodyDto })
  @ApiHeader(IF_MATCH_HEADER)
  @ApiOkResponse({ type: DefinitionDto })
  @ApiCreatedResponse({ type: DefinitionDto, description: 'The name is new.' })
  @ApiOperation({ operationId: 'DefinitionsController_put' })
  async saveDefinition(
    @Param('name') name: string,
    @Body() body: unknown,
    @Query() { fromVersion }: SaveDefinitionQueryDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<DefinitionDto> {
    const options = { ifMatch, fromVersion: Number(fromVersion) || undefined };
    if (await this.definitions.saveDefinition(name, body, caller, options)) reply.status(201);
    return sendWithEntityTag(reply, await this.definitions.getDefinition(name, caller));
  }

  /** Delete a saga definition, with all its versions and its schedule. Running sagas are not affected. */
  @Delete(':name')
  @Requires('define')
  @ApiOperation({ operationId: 'DefinitionsController_remove' })
  async deleteDefinition(@Param('name') name: string, @Caller() caller: Principal): Promise<MessageDto> {
    await this.definitions.deleteDefinition(name, caller);
    return { message: `The saga definition "${name}" was deleted.` };
  }
}
