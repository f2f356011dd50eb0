import { useQuery } from '@tanstack/react-query';
import { KeyRound, Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { CreatedKey, Key } from '#client';
import { Code } from '../code/code.tsx';
import { updateSearchParams, useSearchParams } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton, FormDialog } from '../ui/dialog.tsx';

import { Badge, EmptyState } from '../ui/notice.tsx';
import { RelativeTime, Card, Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';
import { KeyFields, parseKeyFields } from './key-fields.tsx';

export default function KeyList(): ReactNode {
  const { form } = useSearchParams();
  const keys = useQuery({ queryKey: ['keys'], queryFn: () => api.listKeys() });
  const [createdKey, setCreatedKey] = useState<CreatedKey>();
  const createKey = async (fields: FormData): Promise<void> => {
    setCreatedKey(await api.createKey(parseKeyFields(fields)));
  };
  return (
    <Page
      title="Keys"
      description="Create a separate key for each user and each application, with only the scopes that it needs."
      actions={
        <Button kind="primary" icon={Plus} onClick={() => updateSearchParams({ form: 'add' })}>
          New key
        </Button>
      }
    >
      {createdKey && (
        <Card
          title={`The new key for ${createdKey.name}`}
          actions={<Button onClick={() => setCreatedKey(undefined)}>Done</Button>}
        >
          <div className="stack tight padded" role="status">
            <p>Copy it now. It is stored hashed, and cannot be shown again.</p>
            <Code label="Key" text={createdKey.key} />
          </div>
        </Card>
      )}
      <SearchableTable
        label="Keys"
        query={keys}
        getRowKey={({ id }) => id}
        getSearchText={({ name, team, prefix }) => [name, team, prefix].join(' ')}
        columns={[
          { title: 'Name', kind: 'name', renderCell: ({ name }) => <strong>{name}</strong> },
          { title: 'Prefix', renderCell: ({ prefix }) => prefix && <code>{prefix}</code> },
          { title: 'Team', renderCell: ({ team }) => team ?? <span className="muted">All teams</span> },
          {
            title: 'Scopes',
            renderCell: ({ scopes }) =>
              scopes.flatMap((scope) => [
                <Badge key={scope} tone={scope === 'admin' ? 'warn' : 'plain'}>
                  {scope}
                </Badge>,
                ' ',
              ]),
          },
          { title: 'Grants', kind: 'wide', renderCell: describeGrants },
          {
            title: 'Last used',
            kind: 'number',
            renderCell: ({ lastUsedAt }) => lastUsedAt && <RelativeTime timestamp={lastUsedAt} />,
          },
          { title: 'Created', kind: 'number', renderCell: ({ createdAt }) => <RelativeTime timestamp={createdAt} /> },
          {
            title: 'Actions',
            kind: 'actions',
            renderCell: (key) => (
              <>
                <EditButton apiKey={key} />
                <RevokeButton apiKey={key} />
              </>
            ),
          },
        ]}
      >
        <EmptyState icon={KeyRound} title="No stored keys">
          The key in the setting KIWI_API_KEY is not listed here.
        </EmptyState>
      </SearchableTable>
      {form === 'add' && (
        <FormDialog
          title="New key"
          submitLabel="Create the key"
          onSubmit={createKey}
          onClose={() => updateSearchParams({ form: undefined })}
        >
          <KeyFields />
        </FormDialog>
      )}
    </Page>
  );
}

function describeGrants({ sources, definitions, inlineSteps, areas, expiresAt }: Key): string {
  return [
    expiresAt &&
      `${Date.parse(expiresAt) > Date.now() ? 'Expires' : 'Expired'} ${new Date(expiresAt).toLocaleString()}`,
    sources && `Sources: ${sources.join(', ') || 'none'}`,
    definitions && `Definitions: ${definitions.join(', ') || 'none'}`,
    !inlineSteps && 'No inline steps',
    areas.length > 0 && `Areas: ${areas.join(', ')}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

function EditButton({ apiKey }: { apiKey: Key }): ReactNode {
  return (
    <FormButton
      title={`Edit ${apiKey.name}`}
      submitLabel="Save"
      editedResource={{
        original: apiKey,
        loadLatest: async () => (await api.listKeys()).find(({ id }) => id === apiKey.id),
      }}
      onSubmit={(fields, _signal, options) => api.updateKey(apiKey.id, parseKeyFields(fields, apiKey), options)}
      button={
        <Button kind="quiet" aria-label={`Edit ${apiKey.name}`}>
          Edit
        </Button>
      }
    >
      <KeyFields apiKey={apiKey} />
    </FormButton>
  );
}

function RevokeButton({ apiKey: { id, name } }: { apiKey: Key }): ReactNode {
  return (
    <FormButton
      title={`Revoke ${name}?`}
      submitLabel="Revoke"
      isDestructive
      onSubmit={() => api.revokeKey(id)}
      button={
        <Button kind="quiet" aria-label={`Revoke ${name}`}>
          Revoke
        </Button>
      }
    >
      <p>Requests with this key are rejected from now on. If you signed in with it, you are signed out.</p>
    </FormButton>
  );
}
