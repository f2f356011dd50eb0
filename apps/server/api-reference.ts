import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { HTTP_STATUS_BY_CODE } from '#errors';
import { mountJsonSchemas } from './json-schemas.ts';

const STRING_SCHEMA = { type: 'string' };
const ERROR_CODE_SCHEMA = { type: 'string', enum: Object.keys(HTTP_STATUS_BY_CODE) };
const PROBLEM_SCHEMA = {
  type: 'object',
  required: ['status', 'code', 'detail', 'errors'],
  properties: {
    type: STRING_SCHEMA,
    title: STRING_SCHEMA,
    status: { type: 'integer' },
    code: ERROR_CODE_SCHEMA,
    detail: STRING_SCHEMA,
    hint: STRING_SCHEMA,
    line: { type: 'integer' },
    column: { type: 'integer' },
    virtualTable: STRING_SCHEMA,
    errors: {
      type: 'array',
      items: {
        type: 'object',
        required: ['code', 'pointer', 'detail'],
        properties: { code: ERROR_CODE_SCHEMA, pointer: STRING_SCHEMA, detail: STRING_SCHEMA, hint: STRING_SCHEMA },
      },
    },
  },
};

/** Serves /docs, /openapi.json and /schemas. These routes expose no data, so they require no API key. */
export function mountApiReference(app: NestFastifyApplication): void {
  const fastify = app.getHttpAdapter().getInstance();
  fastify.addHook('onRoute', (route) => {
    if (/^\/(docs|openapi\.json)(\/|$)/.test(route.url)) route.config = { ...route.config, scope: 'public' };
  });

  const problemResponse = {
    description: 'A problem (RFC 9457)',
    content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
  };
  const baseDocument = new DocumentBuilder()
    .setTitle('Kiwi Fabric')
    .setDescription('Each route needs a key with the scope in its `x-scope`, or an admin key.')
    .setVersion('1')
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'API key' })
    .addGlobalParameters({
      name: 'team',
      in: 'query',
      required: false,
      description: 'For a key that sees all teams: the team as which the request acts.',
      schema: STRING_SCHEMA,
    })
    .addGlobalResponse({ status: 'default', ...problemResponse })
    .build();
  const document = {
    ...baseDocument,
    components: { ...baseDocument.components, schemas: { Problem: PROBLEM_SCHEMA } },
  };
  const createDocument = (): OpenAPIObject => SwaggerModule.createDocument(app, document);
  mountJsonSchemas(fastify, createDocument);
  SwaggerModule.setup('docs', app, createDocument, {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'Kiwi Fabric API',
    swaggerOptions: { validatorUrl: null },
  });
}
