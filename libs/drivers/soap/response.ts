import type { Json, JsonObject } from '#json';
import {
  type ComplexTypes,
  ENVELOPE_NAMESPACES,
  type Field,
  type Operation,
  WSSE_NAMESPACE,
  XSI_NAMESPACE,
} from './operation.ts';
import { parseSimpleValue } from './simple-types.ts';
import { findChild, formatExpandedName, getLocalName, resolveQualifiedName, type XmlElement } from './xml.ts';

const NIL_ATTRIBUTE = formatExpandedName(XSI_NAMESPACE, 'nil');
const CLIENT_FAULT_CODE = /^(Client|Sender|VersionMismatch|MustUnderstand|DataEncodingUnknown)(\.|$)/;

export interface SoapFault {
  /** The fault's code and subcodes, and the names of its detail elements. */
  readonly names: readonly string[];
  readonly reason: string;
  /**
   * Whether the call had no effect: the fault is a client or security error, or is declared. Any other fault may follow
   * a partial effect.
   */
  readonly isRejection: boolean;
  readonly detail: Json;
}

/** Returns undefined if `root` is not a SOAP envelope. */
export function findEnvelopeBody(root: XmlElement): XmlElement | undefined {
  const isEnvelope = root.name === 'Envelope' && Object.values<string>(ENVELOPE_NAMESPACES).includes(root.namespace);
  return isEnvelope ? findChild(root, 'Body') : undefined;
}

export function parseFault(body: XmlElement, rejectionNames: readonly string[]): SoapFault | undefined {
  const fault = body.children.find(({ name, namespace }) => name === 'Fault' && namespace === body.namespace);
  if (!fault) return undefined;
  const values = [findChild(fault, 'faultcode')];
  for (let code = findChild(fault, 'Code'); code; code = findChild(code, 'Subcode')) {
    values.push(findChild(code, 'Value'));
  }
  const codes = values.flatMap((value) => (value ? [resolveQualifiedName(value, value.text.trim())] : []));
  const detail = findChild(fault, 'detail') ?? findChild(fault, 'Detail');
  const names = [...codes.map(getLocalName), ...(detail?.children.map(({ name }) => name) ?? [])];
  const reason = findChild(fault, 'faultstring') ?? findChild(findChild(fault, 'Reason'), 'Text');
  return {
    names,
    reason: reason?.text.trim() ?? '',
    isRejection:
      CLIENT_FAULT_CODE.test(names[0] ?? '') ||
      codes.some((code) => code.startsWith(`{${WSSE_NAMESPACE}}`)) ||
      names.some((name) => rejectionNames.includes(name)),
    detail: detail?.children.length ? parseMembers(detail, [], {}) : null,
  };
}

/** Returns undefined if `body` does not match the operation's output message. */
export function parseOutput(body: XmlElement, { output, types }: Operation): JsonObject | undefined {
  if (!output) return {};
  const isUnwrapped = !output.wrapper;
  const container = isUnwrapped ? body : findChild(body, output.wrapper.name);
  const hasAllFields = !isUnwrapped || output.fields.every(({ name }) => findChild(body, name));
  return container && hasAllFields ? parseMembers(container, output.fields, types) : undefined;
}

/**
 * Parses the content of `element`. A missing field is null or an empty list. An undeclared element is parsed as
 * `anyType`.
 */
function parseMembers(element: XmlElement, fields: readonly Field[], types: ComplexTypes): JsonObject {
  const childrenByName = Map.groupBy(element.children, ({ name }) => name);
  const takeValues = (name: string, type: string, isList?: boolean): Json => {
    const values = (childrenByName.get(name) ?? []).map((child) => parseValue(child, type, types));
    childrenByName.delete(name);
    return isList || values.length > 1 ? values : (values[0] ?? null);
  };
  const members = new Map<string, Json>();
  for (const { name, namespace, nodeKind, type, isList } of fields) {
    // The branches of a choice may each have an element of one name.
    if (members.has(name)) continue;
    const text =
      nodeKind === 'text' ? element.text : element.attributes[namespace ? formatExpandedName(namespace, name) : name];
    if (nodeKind) members.set(name, text === undefined ? null : parseSimpleValue(text, type));
    else members.set(name, takeValues(name, type, isList));
  }
  for (const name of childrenByName.keys()) members.set(name, takeValues(name, 'anyType'));
  return Object.fromEntries(members);
}

function parseValue(element: XmlElement, type: string, types: ComplexTypes): Json {
  const nil = element.attributes[NIL_ATTRIBUTE];
  if (nil === 'true' || nil === '1') return null;
  const fields = types[type];
  return fields || element.children.length > 0
    ? parseMembers(element, fields ?? [], types)
    : parseSimpleValue(element.text, type);
}
