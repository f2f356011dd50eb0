import { DiscoveryRequestDto } from '#catalog';
import { MASK } from '#connector';
import { appendPointer, FabricError, suggestClosestName } from '#errors';
import { findCaseInsensitive, validateDto } from '#http/server';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { type Located, mapResources } from './resource-issues.ts';
import {
  CapabilityResourceDto,
  RESOURCE_KINDS,
  type ResourceKind,
  SourceResourceDto,
  VirtualTableResourceDto,
} from './resources.dto.ts';

/** `input` is validated when the catalog that it refers to is known. */
export interface DefinitionInput {
  readonly name: string;
  readonly input: JsonObject;
}

export interface ParsedResources {
  readonly sources: Located<SourceResourceDto>[];
  readonly capabilities: Located<CapabilityResourceDto>[];
  readonly virtualTables: Located<VirtualTableResourceDto>[];
  readonly definitions: Located<DefinitionInput>[];
}

/** Validates each of `resources` against the DTO of its kind, and groups them by kind. Modifies them. */
export async function parseResources(resources: readonly Json[]): Promise<ParsedResources> {
  const parsed: ParsedResources = { sources: [], capabilities: [], virtualTables: [], definitions: [] };
  const declaredNames = new Set<string>();
  const declareName = (noun: string, name: string, pointer = '/name'): void => {
    const key = `${noun} ${name.toLowerCase()}`;
    if (declaredNames.has(key))
      throw new FabricError('NAME_TAKEN', `Another document also declares the ${noun} "${name}".`, { pointer });
    declaredNames.add(key);
  };
  const locatedResources = resources.map((body, index) => ({ pointer: `/resources/${index}`, body }));
  await mapResources(locatedResources, (resource, pointer) => {
    if (!isJsonObject(resource)) throw new FabricError('INVALID_FIELD', 'A resource must be an object with "kind".');
    const kind = parseKind(resource.kind);
    if (kind === 'DataSource') {
      const body = parseSource(resource);
      declareName('source', body.name);
      parsed.sources.push({ pointer, body });
    } else if (kind === 'Capability') {
      const body = validateDto(CapabilityResourceDto, resource);
      declareName('table', body.tableName, '/tableName');
      parsed.capabilities.push({ pointer, body });
    } else if (kind === 'VirtualTable') {
      const body = validateDto(VirtualTableResourceDto, resource);
      declareName('table', body.name);
      parsed.virtualTables.push({ pointer, body });
    } else {
      const { kind: _kind, name, ...input } = resource;
      if (typeof name !== 'string')
        throw new FabricError('INVALID_FIELD', 'A definition needs a "name" that is text.', { pointer: '/name' });
      declareName('definition', name);
      parsed.definitions.push({ pointer, body: { name, input } });
    }
  });
  return parsed;
}

function parseKind(value: Json | undefined): ResourceKind {
  const kind = findCaseInsensitive(RESOURCE_KINDS, value);
  if (kind) return kind;
  const hint = /^(Table|StoredProcedure|SpRead|SpWrite)$/.test(value as string)
    ? `Write "kind: Capability" and "capabilityKind: ${value as string}".`
    : suggestClosestName(typeof value === 'string' ? value : '', RESOURCE_KINDS);
  throw new FabricError('INVALID_FIELD', `"kind" must be one of ${RESOURCE_KINDS.join(', ')}.`, {
    pointer: '/kind',
    hint,
  });
}

function parseSource(resource: JsonObject): SourceResourceDto {
  const source = validateDto(SourceResourceDto, resource);
  const { connectionStringTemplate, file, contentBase64, discover, type = 'File' } = source;
  if (typeof discover === 'object') validateDto(DiscoveryRequestDto, discover, '/discover');
  if ((connectionStringTemplate === undefined) === (file === undefined))
    throw new FabricError('INVALID_FIELD', 'A source needs exactly one of "connectionStringTemplate" and "file".');
  if (file !== undefined && type !== 'File')
    throw new FabricError('INVALID_FIELD', '"file" applies only to a source of type File.', { pointer: '/file' });
  if ((file === undefined) !== (contentBase64 === undefined))
    throw new FabricError('INVALID_FIELD', '"file" and "contentBase64" must be sent together.', { pointer: '/file' });
  for (const field of ['connectionStringTemplate', 'username', 'password', 'options'])
    assertNotMasked(resource[field], `/${field}`);
  return source;
}

/** A mask would be stored as the secret itself. */
function assertNotMasked(value: Json | undefined, pointer: string): void {
  if (isJsonObject(value))
    for (const [name, member] of Object.entries(value)) assertNotMasked(member, appendPointer(pointer, name));
  if (typeof value !== 'string' || !value.includes(MASK)) return;
  throw new FabricError('INVALID_FIELD', `This value contains the mask ${MASK} in place of a secret.`, {
    pointer,
    hint: 'Replace the mask with a variable, such as ${SHOP_PASSWORD}.',
  });
}
