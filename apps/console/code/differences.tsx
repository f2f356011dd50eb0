import type { ReactNode } from 'react';
import { stringifyJson } from '#client';
import { Code } from './code.tsx';

interface DifferencesProps {
  readonly saved: Readonly<Record<string, unknown>>;
  readonly edited: Readonly<Record<string, unknown>>;
  /** The start of the label of each value of `edited`. */
  readonly editedLabel?: string;
}

/** Shows both values of each field that differs between what is `saved` on the server and what the user has `edited`. */
export function Differences({ saved, edited, editedLabel = 'Your' }: DifferencesProps): ReactNode {
  const names = Object.keys({ ...saved, ...edited }).filter(
    (name) => formatField(saved[name]) !== formatField(edited[name]),
  );
  const renderValue = (label: string, value: unknown): ReactNode => (
    <div className="stack tight">
      <div className="label">{label}</div>
      <Code label={label} text={formatField(value)} />
    </div>
  );
  return names.map((name) => (
    <div key={name} className="columns fields">
      {renderValue(`Saved ${name}`, saved[name])}
      {renderValue(`${editedLabel} ${name}`, edited[name])}
    </div>
  ));
}

function formatField(value: unknown): string {
  if (value === undefined) return '(none)';
  return typeof value === 'string' ? value : stringifyJson(value, 2);
}
