import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { findCaseInsensitive, Is } from '#http/server';
import { SAGA_STATUSES, type SagaStatus } from '../../core/index.ts';

export function IsStatusFilter(): PropertyDecorator {
  const status = { type: 'string', enum: [...SAGA_STATUSES] };
  return applyDecorators(
    Is(`one or more of ${SAGA_STATUSES.join(', ')}`, (value) => parseStatusFilter(value) !== undefined),
    ApiProperty({ oneOf: [status, { type: 'array', items: status }] }),
  );
}

/** Parses a comma-separated list of statuses, or an array of such lists. Returns undefined if it is invalid or empty. */
export function parseStatusFilter(value: unknown): SagaStatus[] | undefined {
  const names = [value].flat().flatMap((item) => (typeof item === 'string' ? item.split(',') : [undefined]));
  const statuses = names.map((name) => findCaseInsensitive(SAGA_STATUSES, name));
  return statuses.length > 0 && statuses.every((status) => status !== undefined) ? [...new Set(statuses)] : undefined;
}
