import { ApiProperty } from '@nestjs/swagger';
import type { JsonObject } from '#json';
import { Is } from '#http/server';

const MAX_PROMPT_LENGTH = 20_000;

export class PromptDto {
  /** The request in natural language. It is sent to the model unchanged. */
  @Is(
    `text of 1 to ${MAX_PROMPT_LENGTH} characters`,
    (text) => typeof text === 'string' && /\S/.test(text) && text.length <= MAX_PROMPT_LENGTH,
  )
  prompt!: string;
}

export class SqlDraftDto {
  /** The statement, validated against the catalog but not run. */
  sql!: string;
  /** Present if the statement has parameters, such as the inputs of a procedure. */
  @ApiProperty({ type: Object, additionalProperties: true, required: false }) parameters?: JsonObject;
  explanation!: string;
}

export class SagaDraftDto {
  /** A body for `POST /api/sagas`. It has been planned, and not run. */
  @ApiProperty({ allOf: [{ $ref: '#/components/schemas/SagaRequestDto' }] }) saga!: JsonObject;
  explanation!: string;
}
