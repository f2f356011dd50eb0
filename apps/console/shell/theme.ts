export type Theme = 'light' | 'system' | 'dark';

const THEME_STORAGE_KEY = 'kiwi.theme';

export function getStoredTheme(): Theme {
  return (localStorage.getItem(THEME_STORAGE_KEY) as Theme | null) ?? 'system';
}

export function applyTheme(theme: Theme): void {
  localStorage.setItem(THEME_STORAGE_KEY, theme);
  document.documentElement.dataset.theme = theme;
}
