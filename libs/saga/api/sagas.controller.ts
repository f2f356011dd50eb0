import type { Readable } from 'node:stream';
import { Body, Controller, Get, Headers, HttpCode, Param, Post, Query, Req, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
  ApiExtraModels,
  ApiHeader,
  ApiOkResponse,
  ApiOperation,
  refs,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { parseTraceContext } from '#runtime/telemetry';
import { ApiNegotiatedResponse } from '#http/server';
import type { Json } from '#json';
import { isSagaInactive } from '../core/index.ts';
import { createEventStream } from '../services/event-stream.ts';
import { SagaControlService } from '../services/saga-control.service.ts';
import { SagaHistoryService } from '../services/saga-history.service.ts';
import { SagaListService } from '../services/saga-list.service.ts';
import { SagaReadService } from '../services/saga-read.service.ts';
import { SagaRerunService } from '../services/saga-rerun.service.ts';
import { type SagaResponse, SagaResultStream } from '../services/saga-response.ts';
import { SagaSubmissionService } from '../services/saga-submission.service.ts';
import {
  DefinitionRunDto,
  GapQueryDto,
  RepairDto,
  RerunDto,
  SagaQueryDto,
  SagaRequestDto,
} from './dto/requests.dto.ts';
import { GapPageDto, HistoryDto, PlanDto, SagaPageDto, SagaResultDto } from './dto/responses.dto.ts';
import { parsePreferHeader } from './prefer-header.ts';

const PREFER_HEADER = { name: 'prefer', required: false, description: '`respond-async`, or `wait=SECONDS`' };
const SUBMISSION_BODY = { schema: { oneOf: refs(SagaRequestDto, DefinitionRunDto) } };
const STILL_RUNNING_RESPONSE = {
  type: SagaResultDto,
  description: 'The saga was still running when the wait ended. `Location` is its URL.',
};

type Request = FastifyRequest<{ Headers: { prefer?: string; 'idempotency-key'?: string; 'last-event-id'?: string } }>;

@Controller('api')
@ApiExtraModels(SagaRequestDto, DefinitionRunDto)
export class SagasController {
  constructor(
    private readonly submissions: SagaSubmissionService,
    private readonly reader: SagaReadService,
    private readonly history: SagaHistoryService,
    private readonly lister: SagaListService,
    private readonly control: SagaControlService,
    private readonly reruns: SagaRerunService,
  ) {}

  /** Run a saga, and wait up to 60 s for its result. */
  @Post('sagas')
  @HttpCode(200)
  @Requires('saga')
  @ApiBody(SUBMISSION_BODY)
  @ApiHeader(PREFER_HEADER)
  @ApiHeader({ name: 'idempotency-key', required: false, description: 'Used as the `sagaId` if the body has none' })
  @ApiOkResponse({ type: SagaResultDto })
  @ApiAcceptedResponse(STILL_RUNNING_RESPONSE)
  @ApiOperation({ operationId: 'SagasController_submit' })
  async submitSaga(
    @Body() body: unknown,
    @Caller() caller: Principal,
    @Req() { headers, span }: Request,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaResultDto> {
    const waitMs = parsePreferHeader(headers.prefer);
    const trace = span?.context ?? parseTraceContext(headers);
    return toWaitResponseBody(
      reply,
      await this.submissions.submitSaga(body, headers['idempotency-key'], caller, waitMs, trace),
      waitMs,
    );
  }

  /** Validate a saga and return its plan, without running it. */
  @Post('sagas/plan')
  @HttpCode(200)
  @Requires('saga')
  @ApiBody(SUBMISSION_BODY)
  @ApiOperation({ operationId: 'SagasController_plan' })
  planSaga(@Body() body: unknown, @Caller() caller: Principal): Promise<PlanDto> {
    return this.submissions.planSaga(body, caller);
  }

  /** List sagas, newest first. */
  @Get('sagas')
  @Requires('saga')
  @ApiOperation({ operationId: 'SagasController_list' })
  listSagas(@Query() query: SagaQueryDto, @Caller() caller: Principal): Promise<SagaPageDto> {
    return this.lister.listSagas(query, caller);
  }

  /** Read a saga's current result. */
  @Get('sagas/:sagaId')
  @Requires('saga')
  @ApiOperation({ operationId: 'SagasController_get' })
  async getSaga(
    @Param('sagaId') sagaId: string,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaResultDto> {
    return toResponseBody(reply, await this.reader.getResult(sagaId, caller));
  }

  /** Read a saga's history, or follow it under `Accept: text/event-stream`. */
  @Get('sagas/:sagaId/events')
  @Requires('saga')
  @ApiHeader({ name: 'last-event-id', required: false, description: 'A stream starts after this `sequence`' })
  @ApiNegotiatedResponse(HistoryDto, ['text/event-stream'])
  @ApiOperation({ operationId: 'SagasController_events' })
  async getEvents(
    @Param('sagaId') sagaId: string,
    @Caller() caller: Principal,
    @Req() { headers }: Request,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<HistoryDto | Readable> {
    const cursor = await this.history.openCursor(sagaId, caller);
    if (!headers.accept?.includes('text/event-stream')) return { events: await this.history.listEvents(cursor) };
    reply.type('text/event-stream').header('cache-control', 'no-cache');
    return createEventStream(
      (signal) => this.history.followEvents(cursor, signal),
      Number(headers['last-event-id']) || 0,
    );
  }

  /**
   * Cancel a saga: start no further steps, and undo the completed steps. Responds at once unless `Prefer` requests a
   * wait.
   */
  @Post('sagas/:sagaId/cancel')
  @HttpCode(200)
  @Requires('saga', 'operate')
  @ApiHeader(PREFER_HEADER)
  @ApiOperation({ operationId: 'SagasController_cancel' })
  async cancelSaga(
    @Param('sagaId') sagaId: string,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('prefer') prefer?: string,
  ): Promise<SagaResultDto> {
    return toResponseBody(reply, await this.control.cancelSaga(sagaId, caller, parsePreferHeader(prefer, 0)));
  }

  /** Start a new saga from a compensated one, and wait up to 60 s for its result. */
  @Post('sagas/:sagaId/rerun')
  @HttpCode(200)
  @Requires('saga')
  @ApiBody({ required: false, type: RerunDto })
  @ApiHeader(PREFER_HEADER)
  @ApiOkResponse({ type: SagaResultDto })
  @ApiAcceptedResponse(STILL_RUNNING_RESPONSE)
  async rerunSaga(
    @Param('sagaId') sagaId: string,
    @Body() body: RerunDto,
    @Caller() caller: Principal,
    @Req() { headers, span }: Request,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaResultDto> {
    const waitMs = parsePreferHeader(headers.prefer);
    const trace = span?.context ?? parseTraceContext(headers);
    return toWaitResponseBody(reply, await this.reruns.rerunSaga(sagaId, body, caller, waitMs, trace), waitMs);
  }

  /**
   * Deliver a JSON body to the `wait` steps of this signal, now or when they start. Responds at once unless `Prefer`
   * requests a wait.
   */
  @Post('sagas/:sagaId/signals/:name')
  @HttpCode(200)
  @Requires('saga')
  @ApiBody({ required: false, schema: {} })
  @ApiHeader(PREFER_HEADER)
  @ApiOperation({ operationId: 'SagasController_signal' })
  async deliverSignal(
    @Param('sagaId') sagaId: string,
    @Param('name') name: string,
    @Body() body: unknown,
    @Caller() caller: Principal,
    @Req() { headers }: Request,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaResultDto> {
    const waitMs = parsePreferHeader(headers.prefer, 0);
    return toResponseBody(
      reply,
      await this.control.deliverSignal(sagaId, name, (body ?? null) as Json, caller, waitMs),
    );
  }

  /** List the open gaps of all sagas. */
  @Get('gaps')
  @Requires('operate')
  @ApiOperation({ operationId: 'SagasController_gaps' })
  listGaps(@Query() query: GapQueryDto, @Caller() caller: Principal): Promise<GapPageDto> {
    return this.lister.listOpenGaps(query, caller);
  }

  /** Repair a gap or stop a step's retries, and wait up to 60 s for the saga's result. */
  @Post('sagas/:sagaId/gaps/:stepId')
  @HttpCode(200)
  @Requires('operate')
  @ApiHeader(PREFER_HEADER)
  @ApiOkResponse({ type: SagaResultDto })
  @ApiAcceptedResponse(STILL_RUNNING_RESPONSE)
  @ApiOperation({ operationId: 'SagasController_repair' })
  async repairGap(
    @Param('sagaId') sagaId: string,
    @Param('stepId') stepId: string,
    @Body() body: RepairDto,
    @Caller() caller: Principal,
    @Req() { headers }: Request,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaResultDto> {
    const waitMs = parsePreferHeader(headers.prefer);
    return toWaitResponseBody(reply, await this.control.repairGap(sagaId, stepId, body, caller, waitMs), waitMs);
  }
}

/** Like `toResponseBody`, but sets status 202 and `Location` unless the caller waited and the saga is inactive. */
function toWaitResponseBody(reply: FastifyReply, response: SagaResponse, waitMs: number): SagaResultDto {
  if (waitMs === 0 || !isSagaInactive(response.status)) {
    const { requestedTeam } = reply.request;
    const query = requestedTeam === undefined ? '' : `?team=${requestedTeam}`;
    reply.status(202).header('location', `/api/sagas/${encodeURIComponent(response.sagaId)}${query}`);
  }
  return toResponseBody(reply, response);
}

/** Fastify pipes a stream, whose bytes are the JSON of a `SagaResultDto`. */
function toResponseBody(reply: FastifyReply, response: SagaResponse): SagaResultDto {
  if (response instanceof SagaResultStream) reply.type('application/json; charset=utf-8');
  return response as SagaResultDto;
}
