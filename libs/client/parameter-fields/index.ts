import { isJsonObject, type Json, type JsonObject } from '#json';

/** A top-level property of a definition's `parameterSchema`. */
export interface ParameterField {
  readonly name: string;
  readonly isRequired: boolean;
  /** Absent unless the schema gives the property exactly one type. */
  readonly type?: string;
  /** Present if the property has an `enum`, or is a boolean. */
  readonly allowedValues?: readonly Json[];
  readonly defaultValue?: Json;
  readonly description?: string;
}

export function listParameterFields({ properties, required }: JsonObject): ParameterField[] {
  const requiredNames = Array.isArray(required) ? (required as string[]) : [];
  const schemasByName = isJsonObject(properties) ? properties : {};
  return [...new Set([...Object.keys(schemasByName), ...requiredNames])].map((name) => {
    const schema = schemasByName[name];
    const { type, enum: values, default: defaultValue, description, title } = isJsonObject(schema) ? schema : {};
    return {
      name,
      isRequired: requiredNames.includes(name) && defaultValue === undefined,
      type: typeof type === 'string' ? type : undefined,
      allowedValues: Array.isArray(values) ? values : type === 'boolean' ? [true, false] : undefined,
      defaultValue,
      description: (description ?? title) as string | undefined,
    };
  });
}
