// The part of a WSDL that a capability stores, so that a call does not need the WSDL. These types are stored: see
// definition-format.ts before renaming a property.

/** An element, an attribute, or the text of an element that also has attributes. */
export interface Field {
  readonly name: string;
  readonly namespace: string;
  /** Undefined for an element. */
  readonly nodeKind?: 'attribute' | 'text';
  /** A key of `Operation.types`, or else a built-in XML Schema type, such as `int`. */
  readonly type: string;
  readonly isOptional?: boolean;
  readonly isList?: boolean;
  readonly isNillable?: boolean;
  readonly precision?: number;
  readonly scale?: number;
}

export type ComplexTypes = Readonly<Record<string, readonly Field[] | undefined>>;

export interface Message {
  /** The body's single element, which contains `fields`. If undefined, `fields` are the body's children. */
  readonly wrapper?: Pick<Field, 'name' | 'namespace'>;
  readonly fields: readonly Field[];
}

export interface Operation {
  readonly name: string;
  readonly version: '1.1' | '1.2';
  readonly action: string;
  /** The path of the WSDL's address. The origin is never used, so that a WSDL cannot redirect credentials. */
  readonly path: string;
  readonly headers: readonly Field[];
  readonly input: Message;
  /** Undefined for a one-way operation. */
  readonly output?: Message;
  /** The names of the detail elements of the operation's declared faults. */
  readonly faults: readonly string[];
  readonly types: ComplexTypes;
}

/** A capability's `definition`. */
export interface Definition extends Operation {
  readonly isRead: boolean;
  /** The names of the fields on the path from the output to its rows. */
  readonly rowsPath: readonly string[];
}

export const ENVELOPE_NAMESPACES = {
  '1.1': 'http://schemas.xmlsoap.org/soap/envelope/',
  '1.2': 'http://www.w3.org/2003/05/soap-envelope',
} as const;
export const XSI_NAMESPACE = 'http://www.w3.org/2001/XMLSchema-instance';
export const WSSE_NAMESPACE = 'http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd';
