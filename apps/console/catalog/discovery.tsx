import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { Capability } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { api } from '../shell/session.ts';
import { FormDialog } from '../ui/dialog.tsx';
import { Checkbox, Field, getFormText } from '../ui/fields.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { showToast } from '../ui/toasts.tsx';
import './catalog.css';

interface DiscoveryProps {
  readonly source: string;
  readonly registered: readonly Capability[];
  readonly onClose: () => void;
}

export function DiscoveryDialog({ source, registered, onClose }: DiscoveryProps): ReactNode {
  const discovery = useQuery({
    queryKey: ['discover', source],
    queryFn: () => api.discover(source),
    staleTime: 'static',
    gcTime: 0,
  });
  const [excludedNames, setExcludedNames] = useState<ReadonlySet<string>>(new Set());
  const registeredNames = new Set(registered.map(({ sourceName }) => sourceName));
  const unregisteredNames =
    discovery.data?.map(({ sourceName }) => sourceName).filter((name) => !registeredNames.has(name)) ?? [];
  const tables = unregisteredNames.filter((name) => !excludedNames.has(name));
  const hasNothingToRegister = discovery.isSuccess && unregisteredNames.length === 0;
  const registerTables = async (form: FormData): Promise<void> => {
    if (hasNothingToRegister) return;
    if (tables.length === 0) throw new Error('No table is selected.');
    const createdTables = await api.discover(source, { register: true, prefix: getFormText(form, 'prefix'), tables });
    showToast(`Registered ${formatCountWithNoun(createdTables.length, 'table')}.`);
  };
  return (
    <FormDialog
      title={`Tables of ${source}`}
      submitLabel={hasNothingToRegister ? 'Done' : `Register ${formatCountWithNoun(tables.length, 'table')}`}
      onSubmit={registerTables}
      onClose={onClose}
    >
      <Loaded query={discovery}>
        {(discoveredTables) =>
          unregisteredNames.length === 0 ? (
            <p className="muted">
              {discoveredTables.length === 0
                ? 'No tables are visible to the source’s user.'
                : 'All its tables are registered.'}
            </p>
          ) : (
            <div className="discovered-tables scroller" role="group" aria-label="Tables" tabIndex={0}>
              <Checkbox
                checked={excludedNames.size === 0}
                onChange={({ target }) => setExcludedNames(new Set(target.checked ? [] : unregisteredNames))}
              >
                <strong>All</strong>
              </Checkbox>
              {discoveredTables.map(({ sourceName, columns }) => (
                <Checkbox
                  key={sourceName}
                  disabled={registeredNames.has(sourceName)}
                  checked={!excludedNames.has(sourceName) || registeredNames.has(sourceName)}
                  onChange={() =>
                    setExcludedNames(
                      new Set(unregisteredNames.filter((name) => excludedNames.has(name) !== (name === sourceName))),
                    )
                  }
                >
                  <span className="truncate">{sourceName}</span>
                  <span className="muted align-end">
                    {registeredNames.has(sourceName) ? 'registered' : formatCountWithNoun(columns.length, 'column')}
                  </span>
                </Checkbox>
              ))}
            </div>
          )
        }
      </Loaded>
      {unregisteredNames.length > 0 && (
        <Field label="Prefix" help="Prepended to each table name. Names must differ across all sources.">
          <input name="prefix" />
        </Field>
      )}
    </FormDialog>
  );
}
