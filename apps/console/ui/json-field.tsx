import type { ReactNode } from 'react';
import { type JsonObject, parseJson, stringifyJson } from '#client';
import { Field, getFormText } from './fields.tsx';

interface JsonFieldProps {
  readonly name: string;
  readonly label: string;
  readonly help?: string;
  readonly value?: object;
  readonly placeholder?: string;
}

export function JsonField({ name, label, help, value, placeholder = '{ }' }: JsonFieldProps): ReactNode {
  const text = value && Object.keys(value).length > 0 ? stringifyJson(value, 2) : '';
  const rowCount = Math.min(12, Math.max(3, text.split('\n').length));
  return (
    <Field label={label} help={help}>
      <textarea
        name={name}
        className="mono"
        rows={rowCount}
        spellCheck={false}
        defaultValue={text}
        placeholder={placeholder}
      />
    </Field>
  );
}

/** Parses the field `name` as JSON, or returns undefined if it is empty. The server validates that it is an object. */
export function getFormJson(form: FormData, name: string): JsonObject | undefined {
  const text = getFormText(form, name)?.trim();
  try {
    return text ? (parseJson(text) as JsonObject) : undefined;
  } catch (error) {
    throw new SyntaxError(`The field “${name}” is not JSON. ${(error as Error).message}`);
  }
}
