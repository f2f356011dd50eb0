import { Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { navigate } from '../shell/router.ts';
import { Button } from './button.tsx';
import { FormButton } from './dialog.tsx';
import { showToast } from './toasts.tsx';

interface DeleteButtonProps {
  readonly name: string;
  readonly onDelete: () => Promise<{ message: string }>;
  /** The URL to open after the deletion. */
  readonly redirectTo: string;
  /** The consequences of the deletion, shown in the confirmation dialog. */
  readonly children: ReactNode;
}

export function DeleteButton({ name, onDelete, redirectTo, children }: DeleteButtonProps): ReactNode {
  const deleteAndRedirect = async (): Promise<void> => {
    showToast((await onDelete()).message);
    navigate(redirectTo);
  };
  return (
    <FormButton
      title={`Delete ${name}?`}
      submitLabel="Delete"
      isDestructive
      onSubmit={deleteAndRedirect}
      button={<Button icon={Trash2}>Delete</Button>}
    >
      <p>{children}</p>
    </FormButton>
  );
}
