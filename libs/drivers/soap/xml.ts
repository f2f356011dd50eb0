import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { SaxesParser } from 'saxes';
import { getCharset } from '#http/client';

export interface XmlElement {
  readonly name: string;
  readonly namespace: string;
  /** By local name, or by `{namespace}name` for one that has a namespace. */
  readonly attributes: Record<string, string | undefined>;
  /** The namespace of each prefix that is in scope. */
  readonly prefixes: Readonly<Record<string, string | undefined>>;
  readonly children: XmlElement[];
  text: string;
}

const MAX_DEPTH = 200;
const CHUNK_LENGTH = 1 << 16;
const BYTE_ORDER_MARKS = [
  ['\xef\xbb\xbf', 'utf-8'],
  ['\xff\xfe', 'utf-16le'],
  ['\xfe\xff', 'utf-16be'],
] as const;

/**
 * Parses `text`, and yields to the event loop between chunks. Rejects a DOCTYPE, so no entity is expanded or fetched.
 */
export async function parseXml(text: string): Promise<XmlElement> {
  const parser = new SaxesParser({ xmlns: true });
  const document: XmlElement = { name: '', namespace: '', attributes: {}, prefixes: {}, children: [], text: '' };
  const openElements = [document];
  const addText = (fragment: string): void => void (openElements.at(-1)!.text += fragment);
  parser.on('doctype', () => parser.fail('a document type is not allowed.'));
  parser.on('opentag', ({ local, uri, ns, attributes: rawAttributes }) => {
    const parent = openElements.at(-1)!;
    const attributes = Object.fromEntries(
      Object.values(rawAttributes).map((attribute) => [
        attribute.uri ? formatExpandedName(attribute.uri, attribute.local) : attribute.local,
        attribute.value,
      ]),
    );
    const prefixes = Object.keys(ns).length === 0 ? parent.prefixes : { ...parent.prefixes, ...ns };
    const element = { name: local, namespace: uri, attributes, prefixes, children: [], text: '' };
    parent.children.push(element);
    if (openElements.push(element) > MAX_DEPTH) parser.fail(`it is nested more than ${MAX_DEPTH} levels deep.`);
  });
  parser.on('closetag', () => openElements.pop());
  parser.on('text', addText);
  parser.on('cdata', addText);
  for (let offset = 0; offset < text.length; offset += CHUNK_LENGTH) {
    if (offset > 0) await yieldToEventLoop();
    parser.write(text.slice(offset, offset + CHUNK_LENGTH));
  }
  parser.close();
  return document.children[0]!;
}

/** Takes the encoding from the byte-order mark, else from `contentType`, else from the XML declaration (RFC 7303, 3.2). */
export function decodeXml(bytes: Buffer, contentType?: string): string {
  const prolog = bytes.toString('latin1', 0, 100);
  const encoding =
    BYTE_ORDER_MARKS.find(([mark]) => prolog.startsWith(mark))?.[1] ??
    getCharset(contentType) ??
    /^<\?xml[^>]*encoding\s*=\s*["']([\w-]+)/.exec(prolog)?.[1];
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}

export function formatExpandedName(namespace: string, name: string): string {
  return `{${namespace}}${name}`;
}

export function getLocalName(name: string): string {
  return name.replace(/^.*[:}]/s, '');
}

/** Resolves a name such as `tns:Order` in the scope of `element` to `{namespace}Order`. */
export function resolveQualifiedName(element: XmlElement, qualifiedName: string): string {
  const prefix = qualifiedName.includes(':') ? qualifiedName.split(':')[0]! : '';
  return formatExpandedName(element.prefixes[prefix] ?? '', getLocalName(qualifiedName));
}

export function findChildren(element: XmlElement | undefined, name: string): XmlElement[] {
  return element?.children.filter((child) => child.name === name) ?? [];
}

export function findChild(element: XmlElement | undefined, name: string): XmlElement | undefined {
  return element?.children.find((child) => child.name === name);
}

/** Escapes `text` for element content or an attribute. A parser would normalize unescaped line ends and tabs. */
export function escapeXml(text: string): string {
  return text.replace(/[&<>"\t\r\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}
