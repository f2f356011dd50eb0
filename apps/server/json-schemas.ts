import type { OpenAPIObject } from '@nestjs/swagger';
import type { FastifyInstance } from 'fastify';
import { RESOURCE_DTO_CLASSES } from '#resources';

type Schema = Record<string, unknown>;

const createReference = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });
const RESOURCE_SCHEMA = { oneOf: Object.values(RESOURCE_DTO_CLASSES).map(({ name }) => createReference(name)) };
const STEP_LIST_SCHEMA = createReference('SagaRequestDto/properties/steps');

const ROOT_SCHEMAS = {
  saga: {
    title: 'A Kiwi Fabric saga',
    anyOf: [...['SagaRequestDto', 'DefinitionRunDto', 'DefinitionBodyDto'].map(createReference), STEP_LIST_SCHEMA],
  },
  resource: {
    title: 'A Kiwi Fabric resource',
    anyOf: [RESOURCE_SCHEMA, { type: 'array', items: RESOURCE_SCHEMA }],
  },
};

/** Serves JSON Schemas for editors. They expose no data, so they require no API key. */
export function mountJsonSchemas(fastify: FastifyInstance, getDocument: () => OpenAPIObject): void {
  for (const [name, root] of Object.entries(ROOT_SCHEMAS)) {
    let text: string | undefined;
    fastify.get(`/schemas/${name}.json`, { config: { scope: 'public' } }, (_request, reply) => {
      text ??= buildJsonSchema(root, getDocument().components!.schemas as Record<string, Schema>);
      return reply.type('application/schema+json').send(text);
    });
  }
}

/** Returns the text of `root` in draft 7, which editors support best, with the OpenAPI `schemas` that it refers to. */
function buildJsonSchema(root: Schema, schemas: Record<string, Schema>): string {
  const definitions = new Map<string, Schema>();
  const addDefinitions = (schema: Schema): void => {
    for (const [, name] of JSON.stringify(schema).matchAll(/"#\/components\/schemas\/(\w+)/g)) {
      if (definitions.has(name!)) continue;
      const definition = schemas[name!]!;
      // The server rejects an unknown field. A JSON file names its schema in "$schema".
      const properties = {
        ...(definition.properties as Schema),
        ...(isRootSchema(name!) && { $schema: { type: 'string' } }),
      };
      definitions.set(name!, { ...definition, properties, additionalProperties: false });
      addDefinitions(definition);
    }
  };
  const isRootSchema = (name: string): boolean => JSON.stringify(root).includes(`/${name}"`);
  addDefinitions(root);
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...root,
    definitions: Object.fromEntries(definitions),
  };
  return JSON.stringify(schema).replaceAll('"#/components/schemas/', '"#/definitions/');
}
