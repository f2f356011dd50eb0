import { type ReactNode, useEffect, useRef } from 'react';
import { KiwiFabricError } from '#client';
import { toConsoleHint } from './hints.ts';
import { Notice } from './notice.tsx';

interface ErrorAlertProps {
  readonly error: Error | null | undefined;
  /** Whether each new error is scrolled into view and focused, as that of a submitted form must be. */
  readonly takesFocus?: boolean;
}

export function ErrorAlert({ error, takesFocus }: ErrorAlertProps): ReactNode {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!takesFocus) return;
    ref.current?.focus({ preventScroll: true });
    ref.current?.scrollIntoView({ block: 'center' });
  }, [error, takesFocus]);
  if (!error) return undefined;
  const problem = error instanceof KiwiFabricError ? error : undefined;
  const issues = problem && problem.errors.length > 1 ? problem.errors : [];
  const problemHint = problem && toConsoleHint(problem.code, problem.hint);
  return (
    <Notice ref={ref} tone="bad" role="alert" tabIndex={takesFocus ? -1 : undefined}>
      {issues.length === 0 && <strong>{error.message}</strong>}
      {issues.length === 0 && problemHint && <p>{problemHint}</p>}
      {issues.map(({ code, pointer, detail, hint }, index) => (
        <p key={index}>
          <code>{pointer}</code> <strong>{detail}</strong> {toConsoleHint(code, hint)}
        </p>
      ))}
    </Notice>
  );
}
