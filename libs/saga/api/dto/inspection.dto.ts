import { ApiProperty } from '@nestjs/swagger';
import type { JsonObject } from '#json';
import { JSON_OBJECT_SCHEMA, PlanDto } from './responses.dto.ts';
import { SagaRequestDto } from './requests.dto.ts';

export class SubmittedSagaDto {
  /** The request as it was accepted, with its header values and its webhook URL masked. */
  @ApiProperty({ type: SagaRequestDto }) request!: object;
  plan!: PlanDto;
}

export class StepInputDto {
  /** The fields of the action. A reference that cannot be resolved yet appears as it was written. */
  @ApiProperty(JSON_OBJECT_SCHEMA) input!: JsonObject;
  /** The fields of the compensation, if the step declares one. */
  @ApiProperty({ ...JSON_OBJECT_SCHEMA, required: false }) compensationInput?: JsonObject;
}
