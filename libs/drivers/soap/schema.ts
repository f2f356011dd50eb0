import { FabricError } from '#errors';
import type { Field } from './operation.ts';
import { findChild, formatExpandedName, getLocalName, resolveQualifiedName, type XmlElement } from './xml.ts';

export const XSD_NAMESPACE = 'http://www.w3.org/2001/XMLSchema';
const MAX_DERIVATION_DEPTH = 50;

/** A `schema` element. An included schema may inherit the namespace of the schema that includes it. */
export interface Schema {
  readonly root: XmlElement;
  readonly namespace: string;
}

interface SchemaNode {
  readonly node: XmlElement;
  readonly schema: Schema;
}

type FieldType = Pick<Field, 'type' | 'precision' | 'scale'>;
type Occurrence = Pick<Field, 'isOptional' | 'isList'>;

/** Resolves XML Schema declarations to fields. `types` collects the complex types that those fields reference. */
export class SchemaResolver {
  readonly types: Record<string, Field[]> = {};

  private readonly globals = new Map<string, SchemaNode>();
  private readonly typeKeys = new Map<XmlElement, string>();
  private readonly pendingTypes: SchemaNode[] = [];

  constructor(schemas: readonly Schema[]) {
    for (const schema of schemas) {
      for (const node of schema.root.children) {
        const kind = node.name.endsWith('Type') ? 'type' : node.name;
        this.globals.set(`${kind} ${formatExpandedName(schema.namespace, node.attributes.name ?? '')}`, {
          node,
          schema,
        });
      }
    }
  }

  /** Returns the field for a `part` of a WSDL message. */
  resolvePart(part: XmlElement): Field {
    const { name = '', element } = part.attributes;
    const declaration = { node: part, schema: { root: part, namespace: '' } };
    const field = element
      ? this.resolveField(this.getGlobal('element', declaration, element), true)
      : { name, namespace: '', isNillable: true, ...this.resolveType(declaration) };
    // Types can form cycles and long chains, so they are resolved from a worklist instead of recursively.
    for (let pendingType; (pendingType = this.pendingTypes.pop());)
      this.types[this.typeKeys.get(pendingType.node)!] = this.resolveMembers(pendingType, {}, 0);
    return field;
  }

  private resolveField(declaration: SchemaNode, isGlobal: boolean): Field {
    const { node, schema } = declaration;
    const { ref, name = '', nillable, form = schema.root.attributes[`${node.name}FormDefault`] } = node.attributes;
    if (ref) return this.resolveField(this.getGlobal(node.name, declaration, ref), true);
    const namespace = isGlobal || form === 'qualified' ? schema.namespace : '';
    return {
      name,
      namespace,
      ...this.resolveType(declaration),
      ...(/^(true|1)$/.test(nillable ?? '') && { isNillable: true }),
    };
  }

  private resolveType(declaration: SchemaNode, attribute = 'type', depth = 0): FieldType {
    const { node, schema } = declaration;
    const qualifiedName = node.attributes[attribute];
    if (qualifiedName && resolveQualifiedName(node, qualifiedName).startsWith(`{${XSD_NAMESPACE}}`))
      return { type: getLocalName(qualifiedName) };
    const inlineType = findChild(node, 'complexType') ?? findChild(node, 'simpleType');
    const type = qualifiedName
      ? this.getGlobal('type', declaration, qualifiedName)
      : inlineType && { node: inlineType, schema };
    if (!type) return { type: node.name === 'attribute' ? 'string' : 'anyType' };
    if (type.node.name === 'complexType') return { type: this.getTypeKey(type) };

    const restriction = findChild(type.node, 'restriction');
    if (!restriction) return { type: 'string' };
    const base = this.resolveType({ node: restriction, schema: type.schema }, 'base', incrementDepth(depth));
    const getFacet = (name: string): number | undefined => {
      const value = findChild(restriction, name)?.attributes.value;
      return value === undefined ? undefined : Number(value);
    };
    return {
      ...base,
      precision: getFacet('totalDigits') ?? base.precision,
      scale: getFacet('fractionDigits') ?? base.scale,
    };
  }

  private getTypeKey(type: SchemaNode): string {
    if (!this.typeKeys.has(type.node)) {
      this.typeKeys.set(type.node, `#${this.typeKeys.size}`);
      this.pendingTypes.push(type);
    }
    return this.typeKeys.get(type.node)!;
  }

  private resolveMembers({ node: parent, schema }: SchemaNode, parentOccurrence: Occurrence, depth: number): Field[] {
    return parent.children.flatMap((node): Field[] => {
      const declaration = { node, schema };
      const { ref, minOccurs, maxOccurs = '1', use } = node.attributes;
      if (maxOccurs === '0' || use === 'prohibited') return [];
      const occurrence = {
        ...parentOccurrence,
        ...((minOccurs === '0' || parent.name === 'choice') && { isOptional: true }),
        ...(maxOccurs !== '1' && { isList: true }),
      };
      switch (node.name) {
        case 'element':
          // A .NET data set starts with its own schema.
          if (ref && resolveQualifiedName(node, ref) === formatExpandedName(XSD_NAMESPACE, 'schema')) return [];
          return [{ ...this.resolveField(declaration, false), ...occurrence }];
        case 'attribute':
          // Skips an undeclared attribute such as `xml:lang`, whose schema is rarely imported.
          if (ref && !this.globals.has(`attribute ${resolveQualifiedName(node, ref)}`)) return [];
          return [{ ...this.resolveField(declaration, false), nodeKind: 'attribute', isOptional: use !== 'required' }];
        case 'group':
        case 'attributeGroup':
          return this.resolveMembers(this.getGlobal(node.name, declaration, ref!), occurrence, incrementDepth(depth));
        case 'extension':
        case 'restriction': {
          // A restriction of complex content repeats every member that it retains.
          const inheritsFields = node.name === 'extension' || parent.name === 'simpleContent';
          const ownFields = this.resolveMembers(declaration, occurrence, depth);
          const base = inheritsFields ? this.resolveBaseFields(declaration, depth) : [];
          return [...base.filter(({ name }) => !ownFields.some((field) => field.name === name)), ...ownFields];
        }
        default:
          return /^(sequence|all|choice|\w+Content)$/.test(node.name)
            ? this.resolveMembers(declaration, occurrence, depth)
            : [];
      }
    });
  }

  private resolveBaseFields(derivation: SchemaNode, depth: number): Field[] {
    const baseType = this.resolveType(derivation, 'base');
    if (baseType.type === 'anyType') return [];
    if (!baseType.type.startsWith('#')) return [{ name: 'value', namespace: '', nodeKind: 'text', ...baseType }];
    return this.resolveMembers(
      this.getGlobal('type', derivation, derivation.node.attributes.base!),
      {},
      incrementDepth(depth),
    );
  }

  private getGlobal(kind: string, { node, schema }: SchemaNode, qualifiedName: string): SchemaNode {
    const name = resolveQualifiedName(node, qualifiedName);
    // In an included schema that inherits a namespace, unqualified references inherit it too.
    const declaration =
      this.globals.get(`${kind} ${name}`) ??
      this.globals.get(`${kind} ${name.replace(/^\{\}/, () => `{${schema.namespace}}`)}`);
    if (declaration) return declaration;
    throw new FabricError('UNSUPPORTED', `The WSDL uses the ${kind} ${name}, and does not declare it.`);
  }
}

function incrementDepth(depth: number): number {
  if (depth < MAX_DERIVATION_DEPTH) return depth + 1;
  throw new FabricError('UNSUPPORTED', 'The WSDL has a type that is derived from itself.');
}
