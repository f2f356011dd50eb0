import type { ComplexTypes, Definition, Field, Message } from './operation.ts';

// The stored `definition` of a SOAP capability, inside `kiwi_capabilities.shape`. Its keys must not change. They are the
// properties of `Definition`, `Message` and `Field`, which operation.ts explains, except for the one in `StoredField`.

interface StoredField extends Omit<Field, 'nodeKind'> {
  /** The stored key of `Field.nodeKind`. */
  readonly place?: Field['nodeKind'];
}

/** Caches the decoded form of each stored definition, because every call needs it. */
const decodedDefinitions = new WeakMap<object, Definition>();

export function encodeDefinition(definition: Definition): object {
  return mapFields(definition, ({ nodeKind, ...rest }): StoredField =>
    nodeKind ? { ...rest, place: nodeKind } : rest,
  );
}

/** Decodes the `definition` of a SOAP capability's table schema. */
export function decodeDefinition(storedDefinition: unknown): Definition {
  return decodedDefinitions.getOrInsertComputed(storedDefinition as object, () =>
    mapFields(storedDefinition as Definition, ({ place, ...rest }: StoredField) =>
      place ? { ...rest, nodeKind: place } : rest,
    ),
  );
}

function mapFields(definition: Definition, convertField: (field: Field) => Field): Definition {
  const { headers, input, output, types } = definition;
  const convertMessage = (message: Message): Message => ({ ...message, fields: message.fields.map(convertField) });
  const convertedTypes: ComplexTypes = Object.fromEntries(
    Object.entries(types).map(([typeKey, fields]) => [typeKey, fields?.map(convertField)]),
  );
  return {
    ...definition,
    headers: headers.map(convertField),
    input: convertMessage(input),
    output: output && convertMessage(output),
    types: convertedTypes,
  };
}
