import type { ReactNode } from 'react';
import type { Key, NewKey } from '#client';
import type { Scope } from '../shell/session.ts';
import { Checkbox, Field, getFormText, splitList } from '../ui/fields.tsx';

const SCOPE_DESCRIPTIONS: Record<Scope, string> = {
  query: 'Run queries, and read the catalog',
  saga: 'Run, read, signal and cancel sagas',
  rawsql: 'Put SQL text in steps',
  files: 'Upload files, and register them as tables',
  define: 'Save definitions and virtual tables',
  operate: 'Repair gaps, and run bulk operations',
  admin: 'Everything',
};

/** The fields of a new key, or of `apiKey`. */
export function KeyFields({ apiKey }: { apiKey?: Key }): ReactNode {
  return (
    <>
      <Field label="Name" help="The name is shown in saga histories and in the Query Log.">
        <input name="name" required defaultValue={apiKey?.name} />
      </Field>
      <fieldset>
        <legend className="label">Scopes</legend>
        {Object.entries(SCOPE_DESCRIPTIONS).map(([scope, description]) => (
          <Checkbox key={scope} name="scopes" value={scope} defaultChecked={apiKey?.scopes.includes(scope as Scope)}>
            <strong>{scope}</strong> <span className="muted">{description}</span>
          </Checkbox>
        ))}
      </fieldset>
      <Field
        label="Team"
        help="Keys of one team share their sagas, uploads and query log. If empty, the key gets a new team or, with admin or operate, sees all teams."
      >
        <input name="team" defaultValue={apiKey?.team ?? ''} />
      </Field>
      <Field label="Sources" help="The only sources that exist for the key, comma-separated.">
        <input
          name="sources"
          placeholder={apiKey?.sources?.length === 0 ? 'None' : 'All'}
          defaultValue={apiKey?.sources?.join(', ')}
        />
      </Field>
      <Field
        label="Definitions"
        help="The only definitions that it may read and run, as comma-separated patterns such as rental-*."
      >
        <input
          name="definitions"
          placeholder={apiKey?.definitions?.length === 0 ? 'None' : 'All'}
          defaultValue={apiKey?.definitions?.join(', ')}
        />
      </Field>
      <Checkbox name="inlineSteps" defaultChecked={apiKey?.inlineSteps ?? true}>
        May submit steps of its own, besides running definitions
      </Checkbox>
      <Field label="Storage areas" help="The areas that the key may upload from, as comma-separated storageId/areaId.">
        <input name="areas" defaultValue={apiKey?.areas.join(', ')} />
      </Field>
      <Field label="Expires at" help="A date, or a time such as 2030-01-31T09:00:00Z.">
        <input name="expiresAt" placeholder="Never" defaultValue={apiKey?.expiresAt ?? ''} />
      </Field>
    </>
  );
}

export function parseKeyFields(form: FormData, apiKey?: Key): NewKey {
  const scopes = form.getAll('scopes') as Scope[];
  if (scopes.length === 0) throw new Error('Choose at least one scope.');
  const parseNames = (field: 'sources' | 'definitions'): string[] | null => {
    const names = splitList(getFormText(form, field) ?? '');
    // An empty field also shows an empty list, which must not turn into a grant of everything.
    return names.length > 0 || apiKey?.[field]?.length === 0 ? names : null;
  };
  return {
    name: getFormText(form, 'name')!,
    scopes,
    team: getFormText(form, 'team') ?? null,
    sources: parseNames('sources'),
    definitions: parseNames('definitions'),
    inlineSteps: form.has('inlineSteps'),
    areas: splitList(getFormText(form, 'areas') ?? ''),
    expiresAt: getFormText(form, 'expiresAt') ?? null,
  };
}
