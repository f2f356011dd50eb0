import { applyDecorators, type Type } from '@nestjs/common';
import { ApiExtraModels, ApiOkResponse, getSchemaPath } from '@nestjs/swagger';

/**
 * Documents a response that is `jsonDto`, or a stream in one of `streamMediaTypes` if the `Accept` header selects it.
 */
export function ApiNegotiatedResponse(jsonDto: Type, streamMediaTypes: readonly string[]): MethodDecorator {
  const streamContents = streamMediaTypes.map(
    (mediaType) => [mediaType, { schema: { type: 'string', format: 'binary' } }] as const,
  );
  return applyDecorators(
    ApiExtraModels(jsonDto),
    ApiOkResponse({
      content: {
        'application/json': { schema: { $ref: getSchemaPath(jsonDto) } },
        ...Object.fromEntries(streamContents),
      },
    }),
  );
}
