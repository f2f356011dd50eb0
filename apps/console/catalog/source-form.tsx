import { type ReactNode, useState } from 'react';
import { type Source, stringifyJson, type UpdateOptions } from '#client';
import { navigate, buildUrl } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { FormDialog } from '../ui/dialog.tsx';
import { Checkbox, Field, getFormText } from '../ui/fields.tsx';
import { Notice } from '../ui/notice.tsx';
import { SOURCE_KINDS } from './source-kinds.ts';
import { getFormSourceOptions, SourceOptionInputs } from './source-options.tsx';

/** A dialog that edits `source`, or creates a source if `source` is absent. */
export function SourceForm(props: { source?: Source; onClose: () => void }): ReactNode {
  // A refetch must not change the version that is edited.
  const [source] = useState(props.source);
  const [kind, setKind] = useState(SOURCE_KINDS[0]!);
  const isS3 = (source ?? kind).subType === 'S3';
  const saveSource = async (form: FormData, _signal: AbortSignal, updateOptions: UpdateOptions): Promise<void> => {
    // In an update, an empty string clears a field and `undefined` leaves it unchanged.
    const clearedValue = source && '';
    const options = getFormSourceOptions(form);
    const fields = {
      connectionStringTemplate: getFormText(form, 'connection')!,
      username: getFormText(form, 'username') ?? clearedValue,
      password: getFormText(form, 'password') ?? (form.has('noPassword') ? '' : undefined),
      description: getFormText(form, 'description') ?? clearedValue,
      // Unedited options are not sent. The server returns no options for a source that it cannot open, and sending that
      // empty object back would delete them.
      options: stringifyJson(options) === stringifyJson(source?.options ?? {}) ? undefined : options,
    };
    const { name } = source
      ? await api.updateDataSource(source.name, fields, updateOptions)
      : await api.createDataSource({
          name: getFormText(form, 'name')!,
          type: kind.type,
          subType: kind.subType,
          ...fields,
        });
    navigate(buildUrl('sources', name, { test: 'yes' }), { replace: true });
  };
  return (
    <FormDialog
      title={source ? `Edit ${source.name}` : 'Add a source'}
      submitLabel="Save and test"
      editedResource={source && { original: source, loadLatest: () => api.getDataSource(source.name) }}
      onSubmit={saveSource}
      onClose={props.onClose}
    >
      {!source && (
        <div className="columns fields">
          <Field label="Name">
            <input name="name" required />
          </Field>
          <Field label="Type">
            <select onChange={({ target }) => setKind(SOURCE_KINDS[target.selectedIndex]!)}>
              {SOURCE_KINDS.map(({ label }) => (
                <option key={label}>{label}</option>
              ))}
            </select>
          </Field>
        </div>
      )}
      <Field label="Connection string" help="It is stored encrypted, and its secrets are never shown again.">
        <input
          name="connection"
          className="mono"
          required
          spellCheck={false}
          placeholder={source ? '' : kind.example}
          defaultValue={source?.connectionStringTemplate}
        />
      </Field>
      <div className="columns fields">
        <Field label={isS3 ? 'Access key ID' : 'User name'}>
          <input name="username" defaultValue={source?.username} />
        </Field>
        <Field label={isS3 ? 'Secret access key' : 'Password or token'}>
          <input name="password" type="password" autoComplete="new-password" placeholder={source && 'Unchanged'} />
        </Field>
      </div>
      {source && <Checkbox name="noPassword">Remove the stored password or token</Checkbox>}
      <Field label="Description">
        <input name="description" defaultValue={source?.description ?? ''} />
      </Field>
      {source?.lastError && (
        <Notice tone="warn">
          The stored options are not shown, because the source cannot be opened. Editing any of the following fields
          replaces all of them.
        </Notice>
      )}
      <SourceOptionInputs options={source?.options} />
    </FormDialog>
  );
}
