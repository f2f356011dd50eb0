import { fileURLToPath } from 'node:url';
import { compile, type JSONSchema } from 'json-schema-to-typescript';
import { format, resolveConfig } from 'prettier';

export const TYPES_FILE = fileURLToPath(new URL('../../libs/client/api-types.ts', import.meta.url));

interface OpenApiDocument {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, JSONSchema> };
}

interface Operation {
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema: JSONSchema }[];
  requestBody?: Payload;
  responses: Record<string, Payload>;
}

interface Payload {
  content?: Record<string, { schema: JSONSchema }>;
}

const BANNER = '// Generated from the OpenAPI document by `npm run client:types`.';
const VALUE_TYPES = ['Filter', 'Input', 'Inputs', 'Json', 'JsonObject', 'Reference', 'SetClauses'];

/** Replacements for schema names that collide with DOM globals. */
const TYPE_NAME_OVERRIDES: Record<string, string> = {
  File: 'StoredFile',
  FileList: 'StoredFileList',
  History: 'SagaHistory',
};

/** Hand-written types for the step fields that the OpenAPI document declares as untyped objects. */
const STEP_FIELD_TYPES: Record<string, string> = {
  filter: 'Filter',
  when: 'Filter | string',
  setClauses: 'SetClauses',
  forEach: 'Reference | readonly Input[]',
};

/**
 * Returns the text of `api-types.ts`: an interface for each schema, and `Routes`, which maps each route to its body,
 * query and response types.
 */
export async function generateApiTypes({ paths, components: { schemas } }: OpenApiDocument): Promise<string> {
  const operations = Object.entries(paths)
    .filter(([path]) => path.startsWith('/api/'))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => [`${method.toUpperCase()} ${path}`, operation] as const),
    )
    .sort(([left], [right]) => (left < right ? -1 : 1));
  const routes = buildObjectSchema(operations.map(([route, operation]) => [route, buildRouteSchema(operation)]));
  const requestSchemaNames = collectSchemaNames(
    operations.map(([, { requestBody }]) => getJsonSchema(requestBody)),
    schemas,
  );
  const definitions = [
    ...collectSchemaNames(
      operations.flatMap(([, { requestBody, responses }]) =>
        [requestBody, ...Object.values(responses)].map(getJsonSchema),
      ),
      schemas,
    ),
    'Problem',
  ]
    .sort()
    .map((name) => [
      toTypeName(name),
      toJsonSchema(schemas[name]!, requestSchemaNames.has(name), name.endsWith('StepDto')),
    ]);
  const types = await compile({ ...routes, definitions: Object.fromEntries(definitions) }, 'Routes', {
    bannerComment: '',
    additionalProperties: false,
    unreachableDefinitions: true,
    ignoreMinAndMaxItems: true,
    format: false,
  });
  const compactTypes = types
    .replace(/( \*\n)? \* This interface was referenced by .*\n \* via .*\n/g, '')
    .replaceAll('/**\n */\n', '')
    .replaceAll('\n}\n', '\n}\n\n')
    .replace(/\/\*\*\n +\* (.*)\n +\*\//g, '/** $1 */');
  const usedValueTypes = VALUE_TYPES.filter((name) => new RegExp(`: ${name}\\b`).test(types));
  return format(`${BANNER}\nimport type { ${usedValueTypes.join()} } from './values.ts';\n\n${compactTypes}`, {
    ...(await resolveConfig(TYPES_FILE)),
    parser: 'typescript',
    objectWrap: 'collapse',
  });
}

function buildRouteSchema({ parameters = [], requestBody, responses }: Operation): JSONSchema {
  // `team` is an option of the client, which sends it with every request.
  const query = parameters.filter((parameter) => parameter.in === 'query' && parameter.name !== 'team');
  const successStatus = Object.keys(responses).find((status) => status.startsWith('2'))!;
  const [body, response] = [requestBody, responses[successStatus]].map(getJsonSchema);
  return buildObjectSchema([
    ['body', body && toJsonSchema(body, true)],
    [
      'query',
      query.length === 0
        ? undefined
        : {
            ...buildObjectSchema(query.map(({ name, schema, description }) => [name, { ...schema, description }])),
            required: query.filter(({ required }) => required).map(({ name }) => name),
          },
    ],
    ['answer', response ? toJsonSchema(response, false) : { tsType: 'unknown' }],
  ]);
}

function getJsonSchema(payload: Payload | undefined): JSONSchema | undefined {
  return payload?.content?.['application/json']?.schema;
}

function buildObjectSchema(members: [string, JSONSchema | undefined][]): JSONSchema {
  const definedMembers = members.filter((member): member is [string, JSONSchema] => member[1] !== undefined);
  return {
    type: 'object',
    properties: Object.fromEntries(definedMembers),
    required: definedMembers.map(([name]) => name),
  };
}

/** Returns the names of the schemas that `root` refers to, directly or transitively. */
function collectSchemaNames(
  root: unknown,
  schemas: Record<string, JSONSchema>,
  names = new Set<string>(),
): Set<string> {
  for (const [, name] of JSON.stringify(root).matchAll(/"#\/components\/schemas\/(\w+)"/g))
    if (!names.has(name!)) collectSchemaNames(schemas[name!], schemas, names.add(name!));
  return names;
}

function toTypeName(schemaName: string): string {
  const name = schemaName.replace(/Dto$/, '');
  return TYPE_NAME_OVERRIDES[name] ?? name;
}

/**
 * Converts an OpenAPI schema to JSON Schema. An untyped object has a wider type in a request (`Inputs`) than in a
 * response (`JsonObject`).
 */
function toJsonSchema(schema: JSONSchema, isRequest: boolean, isStep = false): JSONSchema {
  const { description, nullable, ...nonNullSchema } = schema;
  const convertSubschema = (subschema: JSONSchema): JSONSchema => toJsonSchema(subschema, isRequest);
  if (nullable) return { description, anyOf: [convertSubschema(nonNullSchema), { type: 'null' }] };
  const reference = schema.$ref ?? schema.allOf?.[0]?.$ref;
  if (reference) return { description, tsType: toTypeName(reference.split('/').pop()!) };
  if (schema.anyOf?.some(isUntypedObject)) return { description, tsType: isRequest ? 'Input' : 'Json' };
  if (isUntypedObject(schema)) return { description, tsType: isRequest ? 'Inputs' : 'JsonObject' };

  const convertedSchema = { ...schema };
  for (const key of ['oneOf', 'anyOf'] as const)
    if (schema[key]) convertedSchema[key] = schema[key].map(convertSubschema);
  if (schema.items) convertedSchema.items = convertSubschema(schema.items as JSONSchema);
  if (typeof schema.additionalProperties === 'object')
    convertedSchema.additionalProperties = convertSubschema(schema.additionalProperties);
  if (schema.properties) {
    const properties = Object.entries(schema.properties).map(([name, subschema]) => {
      const tsType = isStep && (STEP_FIELD_TYPES[name] ?? findScalarOrReferenceType(subschema));
      return [name, tsType ? { description: subschema.description, tsType } : convertSubschema(subschema)];
    });
    convertedSchema.properties = Object.fromEntries(properties);
  }
  return convertedSchema;
}

/** In a step, an object in place of a scalar is a reference or an expression. */
function findScalarOrReferenceType({ oneOf: [scalar, object] = [] }: JSONSchema): string | undefined {
  if (!object || !isUntypedObject(object)) return undefined;
  return { string: 'Reference | string', integer: 'Reference | number' }[scalar!.type as string];
}

function isUntypedObject({ type, properties, additionalProperties }: JSONSchema): boolean {
  return type === 'object' && !properties && typeof additionalProperties !== 'object';
}
