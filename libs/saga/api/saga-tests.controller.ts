import { Body, Controller, HttpCode, Post, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { createDisconnectSignal } from '#http/server';
import { SagaTestService } from '../testing/saga-test.service.ts';
import { SagaTestDto, SagaTestResultDto } from './dto/saga-tests.dto.ts';

@Controller('api/saga-tests')
export class SagaTestsController {
  constructor(private readonly tests: SagaTestService) {}

  /** Run a saga once for each step with that step made to fail, and compare its databases before and after each run. */
  @Post()
  @HttpCode(200)
  @Requires('admin')
  testSaga(
    @Body() body: SagaTestDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SagaTestResultDto> {
    return this.tests.testSaga(body, caller, createDisconnectSignal(reply));
  }
}
