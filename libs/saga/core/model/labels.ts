export type Labels = Readonly<Record<string, string>>;

/** Returns each label as `key:value`, the form in which it is indexed and searched. A key has no colon. */
export function formatLabels(labels: Labels): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}:${value}`);
}

/** The inverse of `formatLabels`. */
export function parseLabels(texts: readonly string[]): Labels {
  return Object.fromEntries(
    texts.map((text) => {
      const colonIndex = text.indexOf(':');
      return [text.slice(0, colonIndex), text.slice(colonIndex + 1)];
    }),
  );
}
