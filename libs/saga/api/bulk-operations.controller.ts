import { Body, Controller, Get, HttpCode, Param, Post, Res } from '@nestjs/common';
import { ApiAcceptedResponse, ApiOkResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { BulkOperationService } from '../services/bulk-operation.service.ts';
import { BulkOperationDto, CreatedBulkOperationDto, NewBulkOperationDto } from './dto/bulk-operations.dto.ts';

@Controller('api/bulk-operations')
export class BulkOperationsController {
  constructor(private readonly operations: BulkOperationService) {}

  /** Cancel or rerun all sagas that match a filter, or retry or accept their gaps, in the background. */
  @Post()
  @HttpCode(200)
  @Requires('operate')
  @ApiOkResponse({ type: CreatedBulkOperationDto, description: 'A dry run.' })
  @ApiAcceptedResponse({
    type: CreatedBulkOperationDto,
    description: 'The operation is stored. `Location` is its URL.',
  })
  async createOperation(
    @Body() body: NewBulkOperationDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<CreatedBulkOperationDto> {
    const operation = await this.operations.createOperation(body, caller);
    if (operation.id) reply.status(202).header('location', `/api/bulk-operations/${operation.id}`);
    return operation;
  }

  /** Read the progress of a bulk operation. */
  @Get(':id')
  @Requires('operate')
  getOperation(@Param('id') id: string, @Caller() caller: Principal): Promise<BulkOperationDto> {
    return this.operations.getOperation(id, caller);
  }

  /** Stop a bulk operation after its current batch. An operation that has ended is returned unchanged. */
  @Post(':id/stop')
  @HttpCode(200)
  @Requires('operate')
  stopOperation(@Param('id') id: string, @Caller() caller: Principal): Promise<BulkOperationDto> {
    return this.operations.stopOperation(id, caller);
  }
}
