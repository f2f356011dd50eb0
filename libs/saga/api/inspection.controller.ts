import { Controller, Get, Param, Query } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { Caller, type Principal, Requires } from '#auth';
import { SagaReadService } from '../services/saga-read.service.ts';
import { SagaStatisticsService } from '../services/saga-statistics.service.ts';
import { CountsQueryDto, SagaCountsDto } from './dto/counts.dto.ts';
import { StepInputDto, SubmittedSagaDto } from './dto/inspection.dto.ts';

/** Statistics of sagas, and the requests and step inputs behind their results. */
@Controller('api')
export class InspectionController {
  constructor(
    private readonly reader: SagaReadService,
    private readonly statistics: SagaStatisticsService,
  ) {}

  /** Count sagas by status, over time. */
  @Get('saga-counts')
  @Requires('saga')
  @ApiOperation({ operationId: 'InspectionController_counts' })
  countSagas(@Query() { period }: CountsQueryDto, @Caller() caller: Principal): Promise<SagaCountsDto> {
    return this.statistics.countSagas(caller, period);
  }

  /** Read a saga's request and its plan. */
  @Get('sagas/:sagaId/submission')
  @Requires('saga')
  @ApiOperation({ operationId: 'InspectionController_submission' })
  getSubmission(@Param('sagaId') sagaId: string, @Caller() caller: Principal): Promise<SubmittedSagaDto> {
    return this.reader.getSubmission(sagaId, caller);
  }

  /** Read a step's input, with its references resolved. */
  @Get('sagas/:sagaId/steps/:stepId/input')
  @Requires('saga')
  @ApiOperation({ operationId: 'InspectionController_input' })
  getStepInput(
    @Param('sagaId') sagaId: string,
    @Param('stepId') stepId: string,
    @Caller() caller: Principal,
  ): Promise<StepInputDto> {
    return this.reader.getStepInput(sagaId, stepId, caller);
  }
}
