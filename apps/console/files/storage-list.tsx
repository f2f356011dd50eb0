import { useQuery } from '@tanstack/react-query';
import { HardDrive, Plus } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import type { Area, Storage, UpdateOptions } from '#client';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { DeleteButton } from '../ui/delete-button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText, splitList } from '../ui/fields.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';

export default function StorageList(): ReactNode {
  const storages = useQuery({ queryKey: ['storages'], queryFn: () => api.listStorages() });
  const renderActions = (storage: Storage): ReactNode => (
    <>
      <StorageButton storage={storage} button={<Button aria-label={`Edit ${storage.id}`}>Edit</Button>} />{' '}
      <DeleteButton name={storage.id} redirectTo="/storages" onDelete={() => api.deleteStorage(storage.id)}>
        Keys can then no longer upload from it. Its files stay.
      </DeleteButton>
    </>
  );
  return (
    <Page
      title="Storages"
      description="Directories and S3 locations that keys can upload from, without knowing where they are."
      actions={
        <StorageButton
          button={
            <Button kind="primary" icon={Plus}>
              Add a storage
            </Button>
          }
        />
      }
    >
      <SearchableTable
        label="Storages"
        query={storages}
        getRowKey={({ id }) => id}
        columns={[
          { title: 'Id', kind: 'name', renderCell: ({ id }) => <strong>{id}</strong> },
          { title: 'Areas', kind: 'wrapped', renderCell: ({ areas }) => areas.map(({ id }) => id).join(', ') },
          { title: 'Actions', kind: 'actions', renderCell: renderActions },
        ]}
      >
        <EmptyState icon={HardDrive} title="No storages yet" />
      </SearchableTable>
    </Page>
  );
}

/** Opens a dialog that edits `storage`, or creates a storage if `storage` is absent. */
function StorageButton({
  storage,
  button,
}: {
  storage?: Storage;
  button: ReactElement<{ onClick: () => void }>;
}): ReactNode {
  const saveStorage = async (form: FormData, _signal: AbortSignal, updateOptions: UpdateOptions): Promise<Storage> => {
    const location = getFormText(form, 'location');
    const areas = parseAreas(getFormText(form, 'areas') ?? '');
    return storage
      ? api.updateStorage(storage.id, { location, areas }, updateOptions)
      : api.createStorage({ id: getFormText(form, 'storageId')!, location: location!, areas });
  };
  return (
    <FormButton
      title={storage ? `Edit ${storage.id}` : 'Add a storage'}
      submitLabel="Save"
      editedResource={storage && { original: storage, loadLatest: () => api.getStorage(storage.id) }}
      onSubmit={saveStorage}
      button={button}
    >
      {!storage && (
        <Field label="Id">
          <input name="storageId" required />
        </Field>
      )}
      <Field label="Location" help="A directory on the server, or an S3 URL. It is never shown again.">
        <input name="location" className="mono" required={!storage} placeholder={storage && 'Unchanged'} />
      </Field>
      <Field label="Areas" help="An id, “=” and a relative directory on each line. “.” is the whole storage.">
        <textarea
          name="areas"
          className="mono"
          rows={4}
          spellCheck={false}
          placeholder="inbox = exports/daily"
          defaultValue={storage?.areas.map(({ id, path }) => `${id} = ${path}`).join('\n')}
        />
      </Field>
    </FormButton>
  );
}

function parseAreas(text: string): Area[] {
  return splitList(text, '\n').map((line) => {
    const [, id, path] = /^([^=]+?)\s*=\s*(.+)$/.exec(line) ?? [];
    if (!id || !path) throw new SyntaxError(`The line “${line}” is not an area’s id, “=” and its directory.`);
    return { id, path };
  });
}
