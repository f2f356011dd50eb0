import { type ReactNode, useState } from 'react';
import type { Capability, UpdateOptions } from '#client';
import { api } from '../shell/session.ts';
import { FormDialog } from '../ui/dialog.tsx';
import { Checkbox, Field, splitList, getFormText } from '../ui/fields.tsx';
import { JsonField, getFormJson } from '../ui/json-field.tsx';
import { CAPABILITY_KIND_LABELS } from './capability-table.tsx';
import { useCatalog } from './catalog.ts';
import { parseColumns, formatColumn } from './column-text.ts';

interface CapabilityFormProps {
  readonly sourceName: string;
  /** The capability to edit. If absent, the form creates a capability. */
  readonly capability?: Capability;
  readonly onClose: () => void;
}

export function CapabilityForm({ sourceName: dataSourceName, onClose, ...props }: CapabilityFormProps): ReactNode {
  // A refetch must not change the version that is edited.
  const [capability] = useState(props.capability);
  const source = useCatalog().data?.sources.find(({ name }) => name === dataSourceName);
  // A file other than a workbook is a single table, which has the file's name.
  const isSourceNameFixed = source?.type === 'File' && capability !== undefined && !capability.workbook;
  const columnText = capability?.columns.map(formatColumn).join('\n') ?? '';
  const keyText = capability?.keyColumns.join(', ') ?? '';
  const saveCapability = (form: FormData, _signal: AbortSignal, updateOptions: UpdateOptions): Promise<Capability> => {
    const columns = getFormText(form, 'columns') ?? '';
    const key = getFormText(form, 'key') ?? '';
    // An update keeps the stored value of an omitted field.
    const sourceName = form.has('sourceName') ? (getFormText(form, 'sourceName') ?? capability?.tableName) : undefined;
    const options = getFormJson(form, 'options') ?? {};
    // The option "sheet" takes precedence over `sourceName`.
    if (capability?.workbook && sourceName !== capability.sourceName && options.sheet === capability.options.sheet)
      delete options.sheet;
    // Unedited columns and keys are not sent, because their text form omits details that the server stores.
    const fields = {
      sourceName,
      description: getFormText(form, 'description') ?? (capability && ''),
      columns: columns === columnText ? undefined : parseColumns(columns),
      keyColumns: key === keyText ? undefined : splitList(key),
      predicateCapabilities: getFormText(form, 'filters') as Capability['predicateCapabilities'],
      supportsProjection: form.has('projection'),
      supportsPaging: form.has('paging'),
      options,
    };
    if (capability) return api.updateCapability(capability.tableName, fields, updateOptions);
    const kind = getFormText(form, 'kind') as Capability['kind'];
    return api.createCapability({ dataSourceName, tableName: getFormText(form, 'name')!, kind, ...fields });
  };
  return (
    <FormDialog
      title={capability ? `Edit ${capability.tableName}` : `Add a capability to ${dataSourceName}`}
      submitLabel="Save"
      editedResource={capability && { original: capability, loadLatest: () => api.getCapability(capability.tableName) }}
      onSubmit={saveCapability}
      onClose={onClose}
    >
      {!capability && (
        <div className="columns fields">
          <Field label="Name">
            <input name="name" required />
          </Field>
          <Field label="Kind">
            <select name="kind">
              {Object.entries(CAPABILITY_KIND_LABELS).map(([kind, label]) => (
                <option key={kind} value={kind}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
        </div>
      )}
      <div className="columns fields">
        <Field label="Name at the source">
          <input
            name="sourceName"
            placeholder="The same"
            disabled={isSourceNameFixed}
            defaultValue={capability?.sourceName}
          />
        </Field>
        <Field label="Key columns">
          <input name="key" placeholder="The primary key" defaultValue={keyText} />
        </Field>
      </div>
      <Field label="Columns" help="A name and a type on each line. When this is empty, they are read from the source.">
        <textarea
          name="columns"
          className="mono"
          rows={4}
          spellCheck={false}
          placeholder={'id long\nprice decimal(10,2)'}
          defaultValue={columnText}
        />
      </Field>
      <div className="columns fields">
        <Field label="Filter pushdown">
          <select name="filters" defaultValue={capability?.predicateCapabilities ?? 'None'}>
            <option value="None">None</option>
            <option value="Partial">Partial: = and IN</option>
            <option value="Full">Full</option>
          </select>
        </Field>
        <div>
          <Checkbox name="projection" defaultChecked={capability?.supportsProjection ?? true}>
            Push column selection
          </Checkbox>
          <Checkbox name="paging" defaultChecked={capability?.supportsPaging ?? true}>
            Push paging
          </Checkbox>
        </div>
      </div>
      <Field label="Description">
        <input name="description" defaultValue={capability?.description ?? ''} />
      </Field>
      <JsonField name="options" label="Options" value={capability?.options} />
    </FormDialog>
  );
}
