import { type Definition, ExactNumber, type Json, type JsonObject } from '#client';
import { formatObjectType } from './object-type.ts';

const ANY_VALUE = 'Kiwi.Input';
const NUMBER = 'number | bigint | Kiwi.ExactNumber';
const SCALAR_TYPES = new Map<Json, string>([
  ['string', 'string'],
  ['number', NUMBER],
  ['integer', NUMBER],
  ['boolean', 'boolean'],
  ['null', 'null'],
]);
/** With one of these keywords, an object may have members that `properties` does not list. */
const OPEN_KEYWORDS = ['additionalProperties', 'patternProperties', 'allOf', 'anyOf', 'oneOf', '$ref', 'if'];

/** `parameters.name` in an expression, `@name` in SQL, or `{name}` in a URL. */
const PARAMETER_PATTERN = /\bparameters\.(\w+)|@([\p{L}\p{N}_]+)|\{([^{}\s"]+)\}/gu;
/** An expression that reads `parameters` in another way, as in `parameters["a b"]`. */
const DYNAMIC_READ_PATTERN = /\bparameters\b(?!\.\w+\b(?!\())/;

/** Returns the type of a definition's parameters: its `parameterSchema`, or else the names that it may read. */
export function formatParameterType({ parameterSchema, steps, locks, output }: Definition): string {
  if (parameterSchema) return formatObjectSchema(parameterSchema as JsonObject);
  const texts = listTexts([steps, locks ?? null, output ?? null] as Json);
  const names = texts.flatMap(({ field, text }) =>
    field === '$from'
      ? (/^parameters\.([^.[]+)/.exec(text)?.[1] ?? [])
      : [...text.matchAll(PARAMETER_PATTERN)].map(([, path, sqlName, urlName]) => (path ?? sqlName ?? urlName)!),
  );
  return formatObjectType(
    [...new Set(names)].sort().map((name) => ({ name, type: ANY_VALUE, isOptional: true })),
    texts.some(({ text }) => DYNAMIC_READ_PATTERN.test(text)),
  );
}

/** Lists the strings in `value`, each with the name of the field that holds it. */
function listTexts(value: Json, field = ''): { field: string; text: string }[] {
  if (typeof value === 'string') return [{ field, text: value }];
  if (!Array.isArray(value) && !isObject(value)) return [];
  return Object.entries(value).flatMap(([name, member]) => listTexts(member, name));
}

/** A keyword that has no equivalent in TypeScript is left to the server's validation. */
function formatSchema(schema: Json | undefined): string {
  if (!isObject(schema)) return ANY_VALUE;
  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values) && values.every((value) => value === null || typeof value !== 'object'))
    return formatUnion(values.map((value) => JSON.stringify(value)));
  const { type = schema.properties && 'object', anyOf, oneOf } = schema;
  const alternatives = anyOf ?? oneOf;
  if (type === undefined) return Array.isArray(alternatives) ? formatUnion(alternatives.map(formatSchema)) : ANY_VALUE;
  return formatUnion([type].flat().map((typeName) => formatTypedSchema(schema, typeName)));
}

function formatTypedSchema(schema: JsonObject, typeName: Json): string {
  if (typeName === 'object') return formatObjectSchema(schema);
  if (typeName === 'array') return `readonly (${schema.prefixItems ? ANY_VALUE : formatSchema(schema.items)})[]`;
  if (typeName === 'string' && schema.format === 'date-time') return 'string | Date';
  return SCALAR_TYPES.get(typeName) ?? ANY_VALUE;
}

/** Unlike JSON Schema, the type rejects an unlisted member by default, since that is usually a misspelling. */
function formatObjectSchema(schema: JsonObject): string {
  const properties = isObject(schema.properties) ? schema.properties : undefined;
  const requiredNames = Array.isArray(schema.required) ? (schema.required as string[]) : [];
  const members = [...new Set([...Object.keys(properties ?? {}), ...requiredNames])].map((name) => {
    const property = properties?.[name];
    const hasDefault = isObject(property) && 'default' in property;
    return { name, type: formatSchema(property), isOptional: hasDefault || !requiredNames.includes(name) };
  });
  const mayHaveOthers = !properties && schema.additionalProperties !== false;
  return formatObjectType(members, mayHaveOthers || OPEN_KEYWORDS.some((keyword) => schema[keyword]));
}

function formatUnion(types: readonly string[]): string {
  return [...new Set(types)].join(' | ') || 'never';
}

function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}
