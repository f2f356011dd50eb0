import { Layers } from 'lucide-react';
import type { ReactNode } from 'react';
import { navigate, buildUrl } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';

export function SaveVirtualTable({ sql }: { sql: string }): ReactNode {
  const saveVirtualTable = async (form: FormData): Promise<void> => {
    const { name } = await api.createVirtualTable({
      name: getFormText(form, 'name')!,
      description: getFormText(form, 'description'),
      sql,
    });
    navigate(buildUrl('virtual-tables', name));
  };
  return (
    <FormButton
      title="Save as a virtual table"
      submitLabel="Save"
      onSubmit={saveVirtualTable}
      button={
        <Button icon={Layers} disabled={!sql.trim()}>
          Save as a virtual table
        </Button>
      }
    >
      <Field label="Name" help="Queries can then use it like any table. Its SQL runs again for each query.">
        <input name="name" required />
      </Field>
      <Field label="Description">
        <input name="description" />
      </Field>
    </FormButton>
  );
}
