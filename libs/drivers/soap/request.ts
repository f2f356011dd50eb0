import { findByName } from '#connector';
import { FabricError, suggestClosestName } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import type { Login } from '../rest/credentials.ts';
import {
  type ComplexTypes,
  ENVELOPE_NAMESPACES,
  type Field,
  type Operation,
  WSSE_NAMESPACE,
  XSI_NAMESPACE,
} from './operation.ts';
import { formatSimpleValue } from './simple-types.ts';
import { escapeXml } from './xml.ts';

const PASSWORD_TEXT = 'http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0#PasswordText';

/** Builds the request envelope. Throws a `FabricError` that names any parameter that does not fit `operation`. */
export function buildEnvelope(operation: Operation, parameters: JsonObject, login?: Login): string {
  const { version, headers, input, types } = operation;
  const serializer = new XmlSerializer(types);
  const selectParameters = (fields: readonly Field[]): JsonObject =>
    Object.fromEntries(Object.entries(parameters).filter(([name]) => fields.some((field) => field.name === name)));
  const header =
    (login ? buildSecurityHeader(login) : '') +
    serializer.serializeMembers(headers, selectParameters(headers), '').content;
  const { attributes, content } = serializer.serializeMembers(input.fields, selectParameters(input.fields), '');
  const body = input.wrapper ? serializer.formatTag(input.wrapper, attributes, content) : content;
  return (
    `<?xml version="1.0" encoding="utf-8"?><soap:Envelope xmlns:soap="${ENVELOPE_NAMESPACES[version]}"${serializer.formatNamespaceDeclarations()}>` +
    `${header && `<soap:Header>${header}</soap:Header>`}<soap:Body>${body}</soap:Body></soap:Envelope>`
  );
}

export function buildHttpHeaders({ version, action }: Operation): Record<string, string> {
  const quotedAction = `"${action.replace(/[^ !#-~]/gu, encodeURIComponent)}"`;
  return version === '1.1'
    ? { 'content-type': 'text/xml; charset=utf-8', soapaction: quotedAction }
    : { 'content-type': `application/soap+xml; charset=utf-8${action && `; action=${quotedAction}`}` };
}

function buildSecurityHeader({ username = '', password = '' }: Login): string {
  return (
    `<wsse:Security xmlns:wsse="${WSSE_NAMESPACE}" soap:mustUnderstand="1"><wsse:UsernameToken>` +
    `<wsse:Username>${escapeXml(username)}</wsse:Username>` +
    `<wsse:Password Type="${PASSWORD_TEXT}">${escapeXml(password)}</wsse:Password></wsse:UsernameToken></wsse:Security>`
  );
}

/**
 * Serializes parameters. Every name comes from the schema and every value is escaped, so no parameter can inject
 * markup.
 */
class XmlSerializer {
  private readonly prefixes = new Map<string, string>();

  constructor(private readonly types: ComplexTypes) {}

  formatNamespaceDeclarations(): string {
    return [...this.prefixes].map(([namespace, prefix]) => ` xmlns:${prefix}="${escapeXml(namespace)}"`).join('');
  }

  formatTag(field: Pick<Field, 'name' | 'namespace'>, attributes: string, content: string): string {
    const name = this.getQualifiedName(field);
    return `<${name}${attributes}>${content}</${name}>`;
  }

  /** Serializes `input` in the order of `fields`. */
  serializeMembers(
    fields: readonly Field[],
    input: JsonObject,
    pathPrefix: string,
  ): { attributes: string; content: string } {
    const values = new Map<Field, Json>();
    for (const [name, value] of Object.entries(input)) {
      const field = findByName(fields, name);
      if (!field) throw createParameterError(pathPrefix + name, 'is not in the WSDL', suggestClosestName(name, fields));
      if (values.has(field)) throw createParameterError(pathPrefix + name, 'is specified twice');
      values.set(field, value);
    }
    const result = { attributes: '', content: '' };
    for (const field of fields) {
      const [value, path] = [values.get(field), pathPrefix + field.name];
      if (value === undefined || (value === null && (!field.isNillable || field.isList))) {
        if (!field.isOptional) throw createParameterError(path, 'needs a value');
      } else if (field.nodeKind === 'attribute') {
        result.attributes += ` ${this.getQualifiedName(field)}="${serializeText(field, value, path)}"`;
      } else if (field.nodeKind === 'text') {
        result.content += serializeText(field, value, path);
      } else {
        const items = field.isList && Array.isArray(value) ? value : [value];
        for (const item of items) result.content += this.serializeElement(field, item, path);
      }
    }
    return result;
  }

  private serializeElement(field: Field, value: Json, path: string): string {
    if (value === null && field.isNillable) {
      return this.formatTag(field, ` ${this.getQualifiedName({ name: 'nil', namespace: XSI_NAMESPACE })}="true"`, '');
    }
    const fields = this.types[field.type];
    if (!fields) return this.formatTag(field, '', serializeText(field, value, path));
    // Many toolkits wrap each array in a type of its own, such as `ArrayOfInt`.
    const isBareList = Array.isArray(value) && fields.length === 1 && fields[0]!.isList;
    const input = isBareList ? { [fields[0]!.name]: value } : value;
    if (!isJsonObject(input)) throw createParameterError(path, 'must be an object');
    const { attributes, content } = this.serializeMembers(fields, input, `${path}.`);
    return this.formatTag(field, attributes, content);
  }

  private getQualifiedName({ name, namespace }: Pick<Field, 'name' | 'namespace'>): string {
    if (namespace === '') return name;
    return `${this.prefixes.getOrInsert(namespace, `n${this.prefixes.size}`)}:${name}`;
  }
}

function serializeText({ type }: Field, value: Json, path: string): string {
  const text = formatSimpleValue(value, type);
  if (text === undefined) throw createParameterError(path, `must be a value of the XML type ${type}`);
  return escapeXml(text);
}

function createParameterError(path: string, problem: string, hint?: string): FabricError {
  return new FabricError('INVALID_FIELD', `The parameter "${path}" ${problem}.`, { pointer: '/parameters', hint });
}
