const INSTANT_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export function formatInstant(instant: string | number): string {
  return INSTANT_FORMAT.format(new Date(instant));
}

/** Converts a snake_case name to a label: "needs_attention" becomes "Needs attention". */
export function formatLabel(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}
