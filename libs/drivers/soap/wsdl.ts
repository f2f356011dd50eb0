import { FabricError } from '#errors';
import type { Field, Message, Operation } from './operation.ts';
import { type Schema, SchemaResolver, XSD_NAMESPACE } from './schema.ts';
import {
  findChild,
  findChildren,
  formatExpandedName,
  getLocalName,
  resolveQualifiedName,
  type XmlElement,
} from './xml.ts';

const WSDL_NAMESPACE = 'http://schemas.xmlsoap.org/wsdl/';
const SOAP_VERSIONS = new Map<string | undefined, Operation['version']>([
  [`${WSDL_NAMESPACE}soap/`, '1.1'],
  [`${WSDL_NAMESPACE}soap12/`, '1.2'],
]);
const MAX_DOCUMENT_COUNT = 100;
/** The schemas of standards, which many WSDLs import and no literal message needs. */
const STANDARD_NAMESPACE = /^http:\/\/(schemas\.xmlsoap\.org|www\.w3\.org\/XML)\//;

interface BoundOperation {
  readonly name: string;
  readonly node: XmlElement;
  readonly binding: XmlElement;
  readonly version: Operation['version'];
  readonly path: string;
}

/** A WSDL 1.1 document and everything that it imports. */
export class Wsdl {
  private readonly components = new Map<string, XmlElement>();
  private readonly schemas: Schema[] = [];
  private readonly ports: XmlElement[] = [];

  private constructor(private readonly url: URL) {}

  static async load(url: URL, fetchDocument: (url: URL) => Promise<XmlElement>): Promise<Wsdl> {
    const wsdl = new Wsdl(url);
    const documentUrls = new Map<string, string | undefined>([[url.href, undefined]]);
    for (const [href, inheritedNamespace] of documentUrls) {
      const root = await fetchDocument(new URL(href));
      if (root.namespace !== WSDL_NAMESPACE && (root.namespace !== XSD_NAMESPACE || href === url.href)) {
        throw new FabricError('UNSUPPORTED', `${new URL(href).pathname} is not a WSDL 1.1 document.`, {
          hint: "Use the WSDL's URL as the connection string.",
        });
      }
      for (const { location, namespace } of wsdl.addDocument(root, inheritedNamespace)) {
        const target = URL.parse(location, href);
        if (!/^https?:$/.test(target?.protocol ?? '')) {
          throw new FabricError(
            'UNSUPPORTED',
            'The WSDL has an import whose location is not an http:// or https:// URL.',
          );
        }
        if (!documentUrls.has(target!.href)) documentUrls.set(target!.href, namespace);
      }
      if (documentUrls.size > MAX_DOCUMENT_COUNT) {
        throw new FabricError(
          'LIMIT_EXCEEDED',
          `The WSDL imports more than the limit of ${MAX_DOCUMENT_COUNT} documents.`,
        );
      }
    }
    return wsdl;
  }

  /** Returns each operation once, as bound by its first SOAP port. */
  listOperations(): BoundOperation[] {
    const operations = this.ports.flatMap((port): BoundOperation[] => {
      const address = findChild(port, 'address');
      const version = SOAP_VERSIONS.get(address?.namespace);
      if (!version) return [];
      // Some WSDLs have only a placeholder as the address.
      const { pathname, search } = URL.parse(address!.attributes.location ?? '') ?? new URL('?', this.url);
      const binding = this.getComponent('binding', port, 'binding');
      return findChildren(binding, 'operation').map((node) => ({
        name: node.attributes.name ?? '',
        node,
        binding,
        version,
        path: pathname + search,
      }));
    });
    const seenNames = new Set<string>();
    return operations.filter(({ name }) => !seenNames.has(name) && seenNames.add(name));
  }

  resolveOperation({ name, node, binding, version, path }: BoundOperation): Operation {
    const resolver = new SchemaResolver(this.schemas);
    const abstractOperation = findChildren(this.getComponent('portType', binding, 'type'), 'operation').find(
      ({ attributes }) => attributes.name === name,
    );
    const { soapAction = '', style = findChild(binding, 'binding')?.attributes.style } =
      findChild(node, 'operation')?.attributes ?? {};
    const listParts = (referrer: XmlElement): XmlElement[] =>
      findChildren(this.getComponent('message', referrer, 'message'), 'part');
    const listHeaderParts = (boundMessage?: XmlElement): XmlElement[] =>
      findChildren(boundMessage, 'header').flatMap((header) =>
        listParts(header).filter(({ attributes }) => attributes.name === header.attributes.part),
      );

    const resolveMessage = (direction: 'input' | 'output'): Message | undefined => {
      const [referrer, boundMessage] = [findChild(abstractOperation, direction), findChild(node, direction)];
      if (!referrer) return undefined;
      const body = findChild(boundMessage, 'body');
      const { use, namespace = '', parts: bodyPartNames } = body?.attributes ?? {};
      if (!body || use === 'encoded') {
        const form = body ? 'SOAP encoding' : 'attachments';
        throw new FabricError(
          'UNSUPPORTED',
          `The operation "${name}" uses ${form}. Only literal messages are supported.`,
        );
      }
      const headers = listHeaderParts(boundMessage);
      const parts = listParts(referrer).filter(
        (part) => bodyPartNames?.split(/\s+/).includes(part.attributes.name!) ?? !headers.includes(part),
      );
      const fields = parts.map((part) => resolver.resolvePart(part));
      if (style === 'rpc')
        return { wrapper: { name: direction === 'input' ? name : `${name}Response`, namespace }, fields };
      const wrappedFields = fields.length === 1 ? resolver.types[fields[0]!.type] : undefined;
      return wrappedFields
        ? { wrapper: { name: fields[0]!.name, namespace: fields[0]!.namespace }, fields: wrappedFields }
        : { fields };
    };

    const toHeaderField = (part: XmlElement): Field => ({ ...resolver.resolvePart(part), isOptional: true });
    return {
      name,
      version,
      action: soapAction,
      path,
      headers: listHeaderParts(findChild(node, 'input')).map(toHeaderField),
      input: resolveMessage('input') ?? { fields: [] },
      output: resolveMessage('output'),
      faults: findChildren(abstractOperation, 'fault')
        .flatMap(listParts)
        .map(({ attributes }) => getLocalName(attributes.element ?? attributes.name ?? '')),
      types: resolver.types,
    };
  }

  /** Adds `root` and returns its imports, each with the namespace that it inherits if it declares none. */
  private addDocument(root: XmlElement, inheritedNamespace = ''): { location: string; namespace?: string }[] {
    const namespace = root.attributes.targetNamespace ?? inheritedNamespace;
    const imports = root.children.flatMap(({ name, attributes }) => {
      const location = attributes.schemaLocation ?? attributes.location;
      if (!location || !/^(import|include)$/.test(name) || STANDARD_NAMESPACE.test(attributes.namespace ?? ''))
        return [];
      return [{ location, namespace: name === 'include' ? namespace : undefined }];
    });
    if (root.namespace === XSD_NAMESPACE) {
      this.schemas.push({ root, namespace });
      return imports;
    }
    for (const node of root.children) {
      this.components.set(`${node.name} ${formatExpandedName(namespace, node.attributes.name ?? '')}`, node);
      if (node.name === 'service') this.ports.push(...findChildren(node, 'port'));
    }
    return [
      ...imports,
      ...findChildren(findChild(root, 'types'), 'schema').flatMap((schema) => this.addDocument(schema)),
    ];
  }

  private getComponent(kind: string, referrer: XmlElement, attribute: string): XmlElement {
    const name = resolveQualifiedName(referrer, referrer.attributes[attribute] ?? '');
    const component = this.components.get(`${kind} ${name}`);
    if (component) return component;
    throw new FabricError('UNSUPPORTED', `The WSDL uses the ${kind} ${name}, and does not declare it.`);
  }
}
