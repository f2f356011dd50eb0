import { Body, Controller, HttpCode, Post, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Requires } from '#auth';
import { DraftValidator } from './draft-validator.ts';
import { PromptDto, SagaDraftDto, SqlDraftDto } from './assistant.dto.ts';
import { AssistantService } from './assistant.service.ts';

@Controller('api/ai')
export class AssistantController {
  constructor(private readonly assistantService: AssistantService) {}

  /** Draft a query with a language model. The query is not run. */
  @Post('sql')
  @ApiOperation({ operationId: 'AssistantController_sql' })
  @HttpCode(200)
  @Requires('query')
  draftSql(@Body() { prompt }: PromptDto, @Res({ passthrough: true }) reply: FastifyReply): Promise<SqlDraftDto> {
    return this.assistantService.draftSql(prompt, new DraftValidator(reply));
  }

  /** Draft a saga with a language model. The saga is not run. */
  @Post('saga')
  @ApiOperation({ operationId: 'AssistantController_saga' })
  @HttpCode(200)
  @Requires('saga')
  draftSaga(@Body() { prompt }: PromptDto, @Res({ passthrough: true }) reply: FastifyReply): Promise<SagaDraftDto> {
    return this.assistantService.draftSaga(prompt, new DraftValidator(reply));
  }
}
