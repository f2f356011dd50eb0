import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Button } from '../ui/button.tsx';
import { Checkbox, Field, Form } from '../ui/fields.tsx';
import { Notice } from '../ui/notice.tsx';
import logo from './logo.svg';
import { getSignOutReason, signIn, storeKey } from './session.ts';

export function SignIn({ onSignedIn }: { onSignedIn: () => void }): ReactNode {
  const { mutate, error, isPending } = useMutation({
    async mutationFn(form: FormData) {
      const key = form.get('key') as string;
      await signIn(key);
      storeKey(key, form.has('keep'));
    },
    onSuccess: onSignedIn,
  });
  const signOutReason = getSignOutReason();
  return (
    <main className="sign-in">
      <title>Sign in · Kiwi Fabric</title>
      <Form className="card stack" onSubmit={mutate}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Kiwi Fabric</h1>
        {signOutReason && (
          <Notice tone="warn" role="status">
            {signOutReason}
          </Notice>
        )}
        <Field label="API key" help="The server prints an admin key when it first starts.">
          <input name="key" type="password" autoComplete="current-password" required autoFocus />
        </Field>
        <Checkbox name="keep">Stay signed in on this browser</Checkbox>
        {error && (
          <Notice tone="bad" role="alert">
            {error.message}
          </Notice>
        )}
        <Button type="submit" kind="primary" isBusy={isPending}>
          Sign in
        </Button>
      </Form>
    </main>
  );
}
