import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'green' | 'red' | 'yellow' | 'cyan';

/** Control characters other than line feeds and tabs, and bidirectional overrides, which reorder the displayed text. */
const UNPRINTABLE_PATTERN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/**
 * Escapes `text` to a single line that cannot inject terminal control sequences. Uses JSON's escapes, so JSON stays
 * valid.
 */
export function escapeLine(text: string): string {
  return text.replace(UNPRINTABLE_PATTERN, escapeCharacter).replace(/[\n\t]/g, escapeCharacter);
}

/** Like `escapeLine`, but keeps line breaks and tabs. */
export function escapeMultilineText(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNPRINTABLE_PATTERN, escapeCharacter);
}

function escapeCharacter(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Styles `text` if `stream` is a terminal with colors. `hasColors` respects NO_COLOR and TERM. */
export function applyStyle(
  style: Style | undefined,
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** Formats an ISO 8601 instant in the local time zone, as 2030-01-31 09:00:00. */
export function formatLocalTime(instant: string): string {
  return new Date(instant).toLocaleString('sv');
}

/** Quotes `text`, if necessary, for a suggested command that the user will paste into a shell. */
export function quoteShellArgument(text: string): string {
  return /^[\w.:@/-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
