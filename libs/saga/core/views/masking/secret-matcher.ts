import { MASK } from '#connector';
import { isJsonNumber, type Json } from '#json';
import { UNRESOLVED } from '../../references/resolver-context.ts';
import { isContainer } from '../../references/sensitive-paths.ts';
import { PrefixTree } from './prefix-tree.ts';

/** A secret of this length matches anywhere in a text. A shorter one matches only between word boundaries. */
export const MIN_SUBSTRING_LENGTH = 8;

/** Only a periodic text is likely to have a longer prefix of a secret within a match. */
const MAX_SCANNED_OVERLAP = 256;

const WORD_CHARACTER = /[\p{L}\p{N}]/u;
/** Matches a text that none of `listEncodings` changes. */
const UNESCAPED_TEXT = /^[\w.-]*$/;

export interface MatchOptions {
  /** Shorter secrets are ignored. */
  readonly minLength: number;
  /** The first `MIN_SUBSTRING_LENGTH` or more characters of a secret also match. Databases truncate values in errors. */
  readonly matchesPrefixes?: boolean;
}

/** Finds known values in text. It ignores ASCII letter case, and knows the JSON, URL and SQL escapes of each value. */
export class SecretMatcher {
  private readonly secrets = new PrefixTree();
  /** A saga adds a value again for each step that sends or returns it. */
  private readonly addedTexts = new Set<string>();

  /** Adds each string and number in `value`. */
  addSecrets(value: Json): void {
    if (isContainer(value)) for (const member of Object.values(value)) this.addSecrets(member);
    else if (typeof value === 'string') this.addEncodings(value);
    else if (isJsonNumber(value) && value !== UNRESOLVED) this.secrets.add(String(value));
  }

  /** Returns `text` with `MASK` in place of each secret. Secrets that overlap share one mask. */
  maskText(text: string, { minLength, matchesPrefixes }: MatchOptions): string {
    if (text.length >= MIN_SUBSTRING_LENGTH && this.addedTexts.has(text)) return MASK;
    let maskedText = '';
    let copiedLength = 0;
    let index = 0;
    let matchLength = 0;
    const onSecret = (length: number): void => {
      if (
        length >= MIN_SUBSTRING_LENGTH ||
        (length >= minLength && isWordBoundary(text, index) && isWordBoundary(text, index + length))
      )
        matchLength = length;
    };
    for (; index < text.length; index++) {
      matchLength = 0;
      const prefixLength = this.secrets.findEntries(text, index, onSecret);
      if (matchesPrefixes && prefixLength >= MIN_SUBSTRING_LENGTH) matchLength = prefixLength;
      if (index < copiedLength) {
        copiedLength = Math.max(copiedLength, index + matchLength);
        // Skipping most of a long overlap keeps the time linear for a match that repeats one character.
        index = Math.max(index, Math.min(index + prefixLength, copiedLength) - MAX_SCANNED_OVERLAP);
      } else if (matchLength > 0) {
        maskedText += text.slice(copiedLength, index) + MASK;
        copiedLength = index + matchLength;
      }
    }
    return maskedText + text.slice(copiedLength);
  }

  /** Masks secrets of any length in an error message, and also those that it quotes only in part. */
  maskMessage(message: string): string {
    return this.maskText(message, { minLength: 1, matchesPrefixes: true });
  }

  private addEncodings(text: string): void {
    if (this.addedTexts.has(text)) return;
    this.addedTexts.add(text);
    if (UNESCAPED_TEXT.test(text)) this.secrets.add(text);
    else for (const encoding of listEncodings(text)) this.secrets.add(encoding);
  }
}

function listEncodings(text: string): Set<string> {
  const wellFormedText = text.toWellFormed();
  return new Set([
    text,
    JSON.stringify(text).slice(1, -1),
    text.replaceAll("'", "''"),
    encodeURIComponent(wellFormedText),
    new URLSearchParams({ '': wellFormedText }).toString().slice(1),
  ]);
}

function isWordBoundary(text: string, index: number): boolean {
  return !WORD_CHARACTER.test(text[index - 1] ?? '') || !WORD_CHARACTER.test(text[index] ?? '');
}
