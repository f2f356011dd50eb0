import './styles/index.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { App } from './shell/app.tsx';
import { queryClient } from './shell/session.ts';
import { applyTheme, getStoredTheme } from './shell/theme.ts';

applyTheme(getStoredTheme());
createRoot(document.getElementById('root')!).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
