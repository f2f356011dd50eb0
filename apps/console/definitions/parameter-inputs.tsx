import type { ReactNode } from 'react';
import { type Json, type JsonObject, parseJson, stringifyJson } from '#client';
import { listParameterFields, type ParameterField } from '#client/parameter-fields';
import { Field, getFormText } from '../ui/fields.tsx';
import { getFormJson, JsonField } from '../ui/json-field.tsx';

const OTHER_PARAMETERS_FIELD = 'parameters';

interface ParameterInputsProps {
  readonly schema?: JsonObject;
  readonly initialValues?: JsonObject;
  /** The label of the JSON field, which takes the values that `schema` does not name. */
  readonly jsonLabel?: string;
}

/** Renders an input for each property of `schema`. An empty input sends nothing, so the server applies its default. */
export function ParameterInputs({ schema = {}, initialValues = {}, jsonLabel }: ParameterInputsProps): ReactNode {
  const fields = listParameterFields(schema);
  const otherValues = Object.entries(initialValues).filter(([key]) => !fields.some(({ name }) => name === key));
  const acceptsOtherParameters = schema.additionalProperties !== false || 'patternProperties' in schema;
  return (
    <>
      {fields.map((field) => (
        <ParameterInput key={field.name} field={field} initialValue={initialValues[field.name]} />
      ))}
      {acceptsOtherParameters && (
        <JsonField
          name={OTHER_PARAMETERS_FIELD}
          label={jsonLabel ?? (fields.length > 0 ? 'Other parameters' : 'Parameters')}
          value={Object.fromEntries(otherValues)}
        />
      )}
    </>
  );
}

/** Returns the parameters that were entered in `ParameterInputs`. Numbers keep every digit. */
export function getFormParameters(form: FormData, schema: JsonObject = {}): JsonObject | undefined {
  const otherValues = getFormJson(form, OTHER_PARAMETERS_FIELD);
  const entries = listParameterFields(schema).flatMap((field) => {
    const text = getFormText(form, getInputName(field));
    return text === undefined ? [] : [[field.name, parseInput(field, text)] as const];
  });
  return entries.length > 0 ? { ...otherValues, ...Object.fromEntries(entries) } : otherValues;
}

function ParameterInput({ field, initialValue }: { field: ParameterField; initialValue?: Json }): ReactNode {
  const { name, type, isRequired, allowedValues, defaultValue, description } = field;
  const formatInput = (value?: Json): string | undefined =>
    value === undefined ? undefined : isPlainText(field) && typeof value === 'string' ? value : stringifyJson(value);
  const props = { name: getInputName(field), required: isRequired, defaultValue: formatInput(initialValue) };
  const isStructured = type === 'object' || type === 'array';
  const typeHelp = isStructured
    ? `A JSON ${type}.`
    : !type && !allowedValues && 'JSON, such as 42 or true, or else text.';
  return (
    <Field label={isRequired ? name : `${name} (optional)`} help={description ?? typeHelp}>
      {allowedValues ? (
        <select {...props}>
          <option value="">{defaultValue === undefined ? '' : `Default: ${formatOption(defaultValue)}`}</option>
          {allowedValues.map((value) => (
            <option key={stringifyJson(value)} value={stringifyJson(value)}>
              {formatOption(value)}
            </option>
          ))}
        </select>
      ) : isStructured ? (
        <textarea {...props} className="mono" rows={3} spellCheck={false} placeholder={formatInput(defaultValue)} />
      ) : (
        <input {...props} placeholder={formatInput(defaultValue)} />
      )}
    </Field>
  );
}

/** Text that is not JSON is sent as a string, which the server rejects if the schema requires another type. */
function parseInput(field: ParameterField, text: string): Json {
  try {
    return isPlainText(field) ? text : parseJson(text);
  } catch {
    return text;
  }
}

function isPlainText({ type, allowedValues }: ParameterField): boolean {
  return type === 'string' && !allowedValues;
}

function getInputName({ name }: ParameterField): string {
  return `parameter:${name}`;
}

function formatOption(value: Json): string {
  return typeof value === 'string' ? value : stringifyJson(value);
}
