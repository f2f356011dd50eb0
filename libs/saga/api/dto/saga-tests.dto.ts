import { ApiProperty, refs } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { Is, IsArrayOf, isSingleLineString } from '#http/server';
import { isJsonObject, type JsonObject } from '#json';
import { SAGA_STATUSES, type SagaStatus } from '../../core/index.ts';
import { DefinitionRunDto, SagaRequestDto } from './requests.dto.ts';
import { GapDto, JSON_OBJECT_SCHEMA } from './responses.dto.ts';

export class SagaTestDto {
  /** The body of `POST /api/sagas`. Its `sagaId`, `startAt`, `onFailure` and `webhookUrl` are ignored. */
  @ApiProperty({ oneOf: refs(SagaRequestDto, DefinitionRunDto) })
  @Is('an object', isJsonObject)
  saga!: JsonObject;
  /** The output that a step gets in place of its action, by step id. A stubbed step is not compensated either. */
  @IsOptional()
  @ApiProperty({ type: Object, additionalProperties: { type: 'object' }, required: false })
  @Is(
    'an object that maps step ids to outputs, such as {"charge": {"status": 201, "body": {"id": "ch_1"}}}',
    (stubs) => isJsonObject(stubs) && Object.values(stubs).every(isJsonObject),
  )
  stubs?: Record<string, JsonObject>;
  /** The tables and columns that are not compared, such as `audit_log` or `orders.updated_at`. */
  @IsOptional() @IsArrayOf('table or column names', (name) => isSingleLineString(name, 500)) ignore?: string[];
}

export class RowDifferenceDto {
  dataSource!: string;
  /** The table's registered name, or else its name at the source. */
  table!: string;
  /** The row's key columns. Empty if the table has no key. */
  @ApiProperty(JSON_OBJECT_SCHEMA) key!: JsonObject;
  /** Null for a row that the run left behind. */
  @ApiProperty({ ...JSON_OBJECT_SCHEMA, nullable: true }) before!: JsonObject | null;
  /** Null for a row that the run removed. */
  @ApiProperty({ ...JSON_OBJECT_SCHEMA, nullable: true }) after!: JsonObject | null;
}

export class SagaTestRunDto {
  /** The step that was made to fail. Null for the run that fails after the last step. */
  failedStepId!: string | null;
  sagaId!: string;
  passed!: boolean;
  /** Why the run did not pass. */
  errorMessage?: string;
  @ApiProperty({ enum: SAGA_STATUSES }) status!: SagaStatus;
  /** The test accepts each gap, so that none stays open. */
  gaps!: GapDto[];
  /** The rows that were not restored, up to 100 of each table. */
  differences!: RowDifferenceDto[];
}

export class SagaTestResultDto {
  /** Whether every run passed. */
  passed!: boolean;
  runs!: SagaTestRunDto[];
  /** The steps whose effects were not compared: those that are stubbed, act on a service, or were never applied. */
  uncomparedStepIds!: string[];
}
