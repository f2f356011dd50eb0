import { type CatalogSnapshot, type Source, type Table, toCapabilityFields, toSourceBody, toSourceDto } from '#catalog';
import { MASK } from '#connector';
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from '#json';
import type { SharedDefinition } from '#saga';
import type { ResourceKind } from './resources.dto.ts';

/** A stored resource, in the form of its document. */
export interface ResourceState {
  readonly kind: ResourceKind;
  readonly name: string;
  /** The document without `kind`, with its secrets masked. */
  readonly document: JsonObject;
  /** What is compared to find changes. It has secrets, and what the server read from a source. */
  readonly fields: JsonObject;
  /** `fields` with its secrets masked. */
  readonly maskedFields: JsonObject;
}

/** Lists the shared resources in dependency order. */
export function listResourceStates(
  catalog: CatalogSnapshot,
  definitions: readonly SharedDefinition[],
): ResourceState[] {
  return [
    ...catalog.sources.map(toSourceState),
    ...catalog.tables.map(toCapabilityState),
    ...catalog.virtualTables.map(({ name, description, sql }) =>
      createState('VirtualTable', name, { name, description: description ?? undefined, sql }),
    ),
    ...definitions.map(({ name, body, maskedBody }) =>
      createState('Definition', name, { name, ...(revealReferences(maskedBody, body) as object) }, { name, ...body }),
    ),
  ];
}

export function toSourceState(source: Source): ResourceState {
  const { name, options = {}, ...body } = toSourceBody(source);
  const publicSource = toSourceDto(source);
  // A driver's public options can have defaults that were not written, and can omit a secret.
  const maskedOptions = Object.keys(options).map((option): [string, unknown] => [
    option,
    Object.hasOwn(publicSource.options, option) ? publicSource.options[option] : MASK,
  ]);
  const hasOptions = maskedOptions.length > 0;
  const document = {
    name,
    ...body,
    connectionStringTemplate: publicSource.connectionStringTemplate,
    username: publicSource.username,
    password: body.password && MASK,
    options: hasOptions ? Object.fromEntries(maskedOptions) : undefined,
  };
  return createState('DataSource', name, document, { name, ...body, options: hasOptions ? options : undefined });
}

function toCapabilityState({ name, row }: Table): ResourceState {
  const { columns, parameters, keyColumns, sourceName } = toCapabilityFields(row);
  const document = {
    tableName: name,
    dataSourceName: row.dataSourceName,
    sourceName,
    capabilityKind: row.kind,
    description: row.description ?? undefined,
    keyColumns: keyColumns.length > 0 ? keyColumns : undefined,
    predicateCapabilities: row.predicateCapabilities,
    supportsProjection: row.supportsProjection,
    supportsPaging: row.supportsPaging,
    options: Object.keys(row.options).length > 0 ? row.options : undefined,
    columns: row.shape.hasAllColumns || columns.length === 0 ? undefined : columns,
  };
  const fields = toJsonObject({ ...document, columns, parameters });
  return { kind: 'Capability', name, document: toJsonObject(document), fields, maskedFields: fields };
}

/** Unmasks each header that is only a reference. It holds no secret, and a variable could not stand for it. */
function revealReferences(maskedValue: unknown, value: unknown): unknown {
  if (maskedValue === MASK) return isJsonObject(value) && Object.keys(value).join() === '$from' ? value : MASK;
  if (Array.isArray(maskedValue) && Array.isArray(value))
    return maskedValue.map((item, index) => revealReferences(item, value[index]));
  if (!isJsonObject(maskedValue) || !isJsonObject(value)) return maskedValue;
  return Object.fromEntries(
    Object.entries(maskedValue).map(([name, member]) => [name, revealReferences(member, value[name])]),
  );
}

function createState(kind: ResourceKind, name: string, maskedDocument: object, fields = maskedDocument): ResourceState {
  const document = toJsonObject(maskedDocument);
  return { kind, name, document, fields: toJsonObject(fields), maskedFields: document };
}

/** Removes undefined members, so that equal documents are deeply equal. */
function toJsonObject(value: object): JsonObject {
  return parseJson(stringifyJson(value)) as JsonObject;
}
