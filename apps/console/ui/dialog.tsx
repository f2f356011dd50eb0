import { X } from 'lucide-react';
import { cloneElement, type ReactElement, type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import type { UpdateOptions } from '#client';
import { refreshQueries } from '../shell/session.ts';
import { Button, IconButton } from './button.tsx';
import { ErrorAlert } from './error-alert.tsx';
import { Form } from './fields.tsx';
import { Store, useStore } from './store.ts';
import { useAction } from './use-action.ts';
import { type EditedResource, useEditConflict } from './use-edit-conflict.tsx';

interface DialogProps {
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/**
 * A modal dialog that is open while it is mounted. The browser traps the focus in it, and restores the focus on close.
 * With `isLocked`, the user cannot close it.
 */
export function Dialog({ title, onClose, isLocked, children }: DialogProps & { isLocked?: boolean }): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    dialog.querySelector<HTMLElement>('input:read-write, textarea')?.focus();
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={ref}
      aria-labelledby={titleId}
      closedby={isLocked ? 'none' : undefined}
      // Without `closedby`, as in Safari, a second Escape would close the dialog although `cancel` is prevented.
      onKeyDown={(event) => isLocked && event.key === 'Escape' && event.preventDefault()}
      onCancel={(event) => (isLocked ? event.preventDefault() : onClose())}
    >
      <div className="card-head">
        <h2 id={titleId}>{title}</h2>
        <IconButton label="Close" icon={X} disabled={isLocked} onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}

interface FormProps {
  readonly title: string;
  readonly submitLabel: string;
  readonly isDestructive?: boolean;
  /**
   * Whether aborting the `signal` of `onSubmit` leaves no effect. Otherwise the dialog cannot be closed while `onSubmit`
   * is pending, because the server would complete a request that the user believes to be cancelled.
   */
  readonly isAbortable?: boolean;
  /** With it, `onSubmit` must send its `updateOptions`, and the dialog shows any conflicting change. */
  readonly editedResource?: EditedResource;
  /** The dialog closes when the promise resolves, and shows the error when it rejects. */
  readonly onSubmit: (form: FormData, signal: AbortSignal, updateOptions: UpdateOptions) => Promise<unknown>;
  readonly children: ReactNode;
}

export function FormDialog(props: FormProps & DialogProps): ReactNode {
  const { title, submitLabel, isAbortable, editedResource, onSubmit, onClose, children } = props;
  const { saveIfCurrent, differences } = useEditConflict(editedResource);
  const isDestructive = props.isDestructive || differences !== undefined;
  const isMounted = useRef(true);
  useLayoutEffect(() => () => void (isMounted.current = false), []);
  const { start, abort, error, isPending } = useAction(async (form: FormData, signal) => {
    await saveIfCurrent((options) => onSubmit(form, signal, options)).finally(() => void refreshQueries());
    if (isMounted.current) onClose();
  });
  const isLocked = isPending && !isAbortable;
  const cancelForm = (): void => {
    abort();
    onClose();
  };
  return (
    <Dialog title={title} isLocked={isLocked} onClose={cancelForm}>
      <Form onSubmit={start}>
        <div className="stack padded">
          {children}
          <ErrorAlert error={error} takesFocus />
          {differences}
        </div>
        <div className="card-foot">
          <span className="muted lock-note" role="status">
            {isLocked && 'Sent. It can no longer be cancelled.'}
          </span>
          <Button disabled={isLocked} onClick={cancelForm}>
            {isDestructive ? 'Go back' : 'Cancel'}
          </Button>
          <Button type="submit" kind={isDestructive ? 'danger' : 'primary'} isBusy={isPending}>
            {differences ? 'Replace' : submitLabel}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

const openForm = new Store<FormProps | undefined>(undefined);

/**
 * A button that opens a `FormDialog`. The dialog keeps the props that it was opened with, and outlives the button. A
 * refetch can therefore neither change what it acts on nor hide its error.
 */
export function FormButton({
  button,
  ...form
}: FormProps & { button: ReactElement<{ onClick: () => void }> }): ReactNode {
  return cloneElement(button, { onClick: () => openForm.set(form) });
}

/** Renders the dialog that a `FormButton` has opened, and closes it when unmounted. */
export function FormDialogHost(): ReactNode {
  const form = useStore(openForm);
  useLayoutEffect(() => closeForm, []);
  return form && <FormDialog {...form} onClose={closeForm} />;
}

function closeForm(): void {
  openForm.set(undefined);
}
