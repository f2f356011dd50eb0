import { SourceError } from '../../base/errors.ts';

const UNTRANSLATABLE_CHARACTER = '22P05';

export function isUntranslatableError(error: unknown): error is SourceError {
  return error instanceof SourceError && error.code === UNTRANSLATABLE_CHARACTER;
}

/** Tracks the characters that a database's encoding cannot represent, as learned from its errors. */
export class CharacterRepertoire {
  private readonly missingCharacters = new Set<string>();

  readonly isStorable = (text: string): boolean =>
    this.missingCharacters.size === 0 || this.missingCharacters.isDisjointFrom(new Set(text));

  /**
   * Records the character that `error` names. In every locale, the message contains the character's bytes, as in `0xc5
   * 0x81`.
   */
  recordError(error: unknown): void {
    if (!isUntranslatableError(error)) return;
    const bytes = Array.from(error.message.matchAll(/\b0x([\da-f]{2})\b/g), ([hex]) => Number(hex));
    const character = Buffer.from(bytes).toString();
    if (/^[^\p{ASCII}\ufffd]$/u.test(character)) this.missingCharacters.add(character);
  }
}
