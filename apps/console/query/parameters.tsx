import { type ReactNode, useMemo, useState } from 'react';
import { ExactNumber, type JsonObject, stringifyJson } from '#client';
import { useCatalog } from '../catalog/catalog.ts';
import { useDraft } from '../ui/hooks.ts';
import { listSqlParameters, parseParameterValue } from './sql-text.ts';

interface ParameterState {
  readonly names: string[];
  /** The values of the statement's parameters that have been filled in. */
  readonly values: JsonObject;
  readonly getText: (name: string) => string;
  readonly setText: (name: string, text: string) => void;
  readonly setValues: (values?: JsonObject) => void;
}

/** Tracks the values entered for the parameters of `sql`. `initialJson` is a JSON object of initial values. */
export function useParameters(sql: string, initialJson?: string): ParameterState {
  const [initialDraft] = useState(() => {
    const storedEntries = JSON.parse(sessionStorage.getItem('parameters') ?? '[]') as [string, string][];
    return (
      initialJson &&
      JSON.stringify([...new Map([...storedEntries, ...toTextEntries(parseParameterValue(initialJson))])])
    );
  });
  const [draft, setDraft] = useDraft('parameters', initialDraft, '[]');
  const catalog = useCatalog().data;
  const names = useMemo(() => listSqlParameters(sql, catalog ?? { sources: [], capabilities: [] }), [sql, catalog]);
  const texts = new Map(JSON.parse(draft) as [string, string][]);
  const getText = (name: string): string => texts.get(name.toLowerCase()) ?? '';
  const updateTexts = (changes: [string, string][]): void =>
    setDraft(JSON.stringify([...new Map([...texts, ...changes])]));
  return {
    names,
    values: Object.fromEntries(names.filter(getText).map((name) => [name, parseParameterValue(getText(name))])),
    getText,
    setText: (name, text) => updateTexts([[name.toLowerCase(), text]]),
    setValues: (values) => updateTexts(toTextEntries(values)),
  };
}

function toTextEntries(values: unknown): [string, string][] {
  return Object.entries(values ?? {}).map(([name, value]) => [name.toLowerCase(), stringifyJson(value)]);
}

export function ParameterFields({
  state: { names, values, getText, setText },
  onRun,
}: {
  state: ParameterState;
  onRun: () => void;
}): ReactNode {
  if (names.length === 0) return undefined;
  return (
    <div className="card-foot parameters" role="group" aria-label="Parameters">
      {names.map((name) => (
        <div key={name} className="row">
          <label className="row">
            <code>@{name}</code>
            <input
              className="mono"
              value={getText(name)}
              title={'JSON, such as 42, "42", null or [1, 2]. Anything else is text.'}
              onChange={({ target }) => setText(name, target.value)}
              onKeyDown={({ key }) => key === 'Enter' && onRun()}
            />
          </label>
          <span className="label">{getText(name) ? describeValueType(values[name]) : 'not set'}</span>
        </div>
      ))}
    </div>
  );
}

function describeValueType(value: unknown): string {
  if (value === null) return 'NULL';
  if (value instanceof ExactNumber) return 'number';
  return Array.isArray(value) ? 'list' : (typeof value).replace('string', 'text');
}
