import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import { assertDtoRulesSupported, isDtoClass, validateDto } from './dto-validation.ts';

/** The global pipe that validates each `@Body()` and `@Query()` parameter against its declared DTO class. */
export class DtoValidationPipe implements PipeTransform {
  constructor() {
    assertDtoRulesSupported();
  }

  transform(value: unknown, { type, metatype }: ArgumentMetadata): unknown {
    return (type === 'body' || type === 'query') && isDtoClass(metatype) ? validateDto(metatype, value ?? {}) : value;
  }
}
