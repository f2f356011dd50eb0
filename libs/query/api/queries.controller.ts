import { Body, Controller, HttpCode, Param, Post, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { Settings } from '#runtime';
import { ApiNegotiatedResponse, createDisconnectSignal } from '#http/server';
import { MEDIA_TYPES } from '../engine/results.ts';
import { QueryService } from '../query.service.ts';
import { QueryProfile } from '../query-profile.ts';
import { ExplanationDto, ParametersDto, QueryRequestDto, QueryResultDto } from './queries.dto.ts';
import { negotiateFormat, sendQueryResponse } from './query-response.ts';

const STREAMED_MEDIA_TYPES = [MEDIA_TYPES.ndjson, MEDIA_TYPES.csv, MEDIA_TYPES.arrow];

@Controller('api')
export class QueriesController {
  constructor(
    private readonly queryService: QueryService,
    private readonly settings: Settings,
  ) {}

  /** Run a query. */
  @Post('query')
  @ApiOperation({ operationId: 'QueriesController_query' })
  @HttpCode(200)
  @Requires('query')
  @ApiNegotiatedResponse(QueryResultDto, STREAMED_MEDIA_TYPES)
  runQuery(@Body() body: QueryRequestDto, @Res() reply: FastifyReply): Promise<void> {
    return this.runAndRespond(body, reply);
  }

  /** Show what a query would request from each source, without fetching rows. */
  @Post('query/explain')
  @HttpCode(200)
  @Requires('query')
  explain(
    @Body() body: QueryRequestDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ExplanationDto> {
    return this.queryService.explain(body, caller, createDisconnectSignal(reply));
  }

  /** Run an `SpRead` procedure. */
  @Post('capabilities/:tableName/execute')
  @HttpCode(200)
  @Requires('query')
  @ApiNegotiatedResponse(QueryResultDto, STREAMED_MEDIA_TYPES)
  async execute(
    @Param('tableName') tableName: string,
    @Body() body: ParametersDto,
    @Caller() caller: Principal,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    await this.runAndRespond(await this.queryService.buildProcedureQuery(tableName, caller, body.parameters), reply);
  }

  private async runAndRespond(request: QueryRequestDto, reply: FastifyReply): Promise<void> {
    const { headers, principal } = reply.request;
    const format = negotiateFormat(headers.accept);
    const profile = new QueryProfile();
    reply.header('x-request-id', profile.requestId);
    const response = await this.queryService.run(request, {
      caller: principal!,
      format,
      disconnectSignal: createDisconnectSignal(reply),
      profile,
    });
    // A client that stops reading must not keep its result file on disk indefinitely.
    reply.raw.setTimeout(this.settings.queryTimeoutMs, () => reply.raw.destroy());
    await sendQueryResponse(reply, response, format);
  }
}
