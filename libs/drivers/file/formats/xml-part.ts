import { SaxesParser } from 'saxes';
import { createDecoder } from '../text/decode.ts';

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Receives elements by their local name. `close` gets the text of an element that has no children. */
export interface XmlListener {
  open?(name: string, attributes: Attributes): void;
  close?(name: string, text: string): void;
}

/** Markup compatibility (ECMA-376, part 3): a consumer that knows no extension reads the `Fallback` branch. */
const TRANSPARENT_ELEMENTS = new Set(['AlternateContent', 'Fallback']);

/**
 * Parses an XML part of a workbook, and yields after each chunk. Elements outside the root element's namespace are
 * skipped with their content, unless `includesExtensions` is set.
 */
export async function* parseXmlPart(
  chunks: AsyncIterable<Buffer>,
  listener: XmlListener,
  includesExtensions: boolean,
): AsyncGenerator<void> {
  // With `xmlns: true` the parser resolves every attribute, which is much slower.
  const parser = new SaxesParser({ position: false, xmlns: false });
  const namespaces = new RootNamespace();
  let text = '';
  let skippedDepth = 0;
  parser.on('text', (fragment) => (text += fragment));
  parser.on('cdata', (fragment) => (text += fragment));
  parser.on('opentag', ({ name, attributes }) => {
    text = '';
    const localName = getLocalName(name);
    if (skippedDepth === 0 && (includesExtensions || namespaces.contains(name, localName, attributes))) {
      listener.open?.(localName, attributes);
    } else if (skippedDepth > 0 || !TRANSPARENT_ELEMENTS.has(localName)) skippedDepth++;
  });
  parser.on('closetag', ({ name }) => {
    if (skippedDepth > 0) skippedDepth--;
    else listener.close?.(getLocalName(name), text);
  });
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of chunks) {
    decoder ??= createDecoder(chunk);
    parser.write(decoder.decode(chunk, { stream: true }));
    yield;
  }
  parser.close();
}

function getLocalName(name: string): string {
  return name.length === 1 ? name : name.slice(name.indexOf(':') + 1);
}

/** Tests whether an element is in the namespace of the first element, which is the root. */
class RootNamespace {
  /** The latest value of each `xmlns` attribute of the root, or of an element that uses the prefix it declares. */
  private declarations?: Map<string, string | undefined>;
  private uri?: string;
  private isDefault = false;

  contains(name: string, localName: string, attributes: Attributes): boolean {
    const hasPrefix = name.length > localName.length;
    if (this.isDefault && !hasPrefix && attributes.xmlns === undefined) return true;
    const declaration = hasPrefix ? `xmlns:${name.slice(0, -localName.length - 1)}` : 'xmlns';
    if (!this.declarations) {
      this.declarations = new Map(Object.entries(attributes));
      this.uri = attributes[declaration];
      this.isDefault = !hasPrefix;
    }
    if (attributes[declaration] !== undefined) this.declarations.set(declaration, attributes[declaration]);
    return this.declarations.get(declaration) === this.uri;
  }
}
