import { useQuery } from '@tanstack/react-query';
import { Component, type ReactNode, useEffect, useRef, useState } from 'react';
import { Button } from '../ui/button.tsx';
import { FormDialogHost } from '../ui/dialog.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Loading } from '../ui/loaded.tsx';
import { Page } from '../ui/page.tsx';
import { BulkProgress } from '../bulk/bulk-progress.tsx';
import { Toasts } from '../ui/toasts.tsx';
import { usePathname } from './router.ts';
import { renderRoute } from './sections.tsx';
import { api, signIn, getStoredKey } from './session.ts';
import { Sidebar } from './sidebar.tsx';
import { SignIn } from './sign-in.tsx';
import './shell.css';

const KEY_CHECK_INTERVAL_MS = 15_000;

export function App(): ReactNode {
  const [key] = useState(getStoredKey);
  const [hasSignedIn, setSignedIn] = useState(false);
  if (key !== null) return <RestoredSession apiKey={key} />;
  return hasSignedIn ? <Shell /> : <SignIn onSignedIn={() => setSignedIn(true)} />;
}

function RestoredSession({ apiKey }: { apiKey: string }): ReactNode {
  const session = useQuery({
    queryKey: ['session'],
    queryFn: () => signIn(apiKey).then(() => true),
    staleTime: 'static',
    refetchInterval: ({ state }) => !state.data && 2000,
  });
  if (session.data) return <Shell />;
  return (
    <main className="sign-in">
      <Loading error={session.error} />
    </main>
  );
}

function Shell(): ReactNode {
  const path = usePathname();
  // Detects a revoked key on a page that fetches nothing else.
  useQuery({ queryKey: ['caller'], queryFn: () => api.me(), refetchInterval: KEY_CHECK_INTERVAL_MS });
  const main = useRef<HTMLElement>(null);
  const initialPath = useRef<string>(path);
  useEffect(() => {
    if (initialPath.current === path) return;
    initialPath.current = '';
    // As after a page load, start keyboard and screen reader navigation from the top.
    main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  return (
    <div className="shell">
      <a className="skip button" href="#content">
        Skip to the content
      </a>
      <Sidebar />
      <main ref={main} id="content" tabIndex={-1}>
        <ErrorBoundary key={path}>
          {renderRoute(path)}
          <FormDialogHost />
        </ErrorBoundary>
        <BulkProgress />
        <Toasts />
      </main>
    </div>
  );
}

/**
 * Shows a page's rendering error. A page's chunk can fail to load, for example if the server was upgraded after the
 * console was opened.
 */
class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This page cannot be shown" actions={<Button onClick={() => location.reload()}>Reload</Button>}>
        <ErrorAlert error={this.state.error} />
      </Page>
    );
  }
}
