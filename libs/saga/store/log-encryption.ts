import { randomBytes } from 'node:crypto';
import { measureJson } from '#json';
import { decryptText, encryptText, type SecretCipher } from '#runtime';
import { IN_FLIGHT_TASK_JSON } from './task-codec.ts';

// A saga with sensitive values has a data key of its own, which encrypts each entry of its log. Version 0 also stores
// the data key, encrypted with KIWI_SECRET_KEY, so a key rotation changes only that. The stored keys must not change.

/** An encrypted entry of kiwi_saga_log. Its plaintext has the format of log-codec.ts. */
interface StoredEncryptedEntry {
  /** The estimated heap of the parsed plaintext. Must be the first key, which identifies an encrypted entry. */
  readonly heapBytes: number;
  /** Present if the plaintext has it, because `HAS_IN_FLIGHT_TASK_SQL` matches it as text. */
  readonly doubt?: 'may_land';
  readonly ciphertext: string;
  /** In version 0: the encrypted data key. Must be the last key, where database/key-rotation matches it. */
  readonly sealedHeaders?: string;
}

export type TextCipher = Pick<SecretCipher, 'encrypt' | 'decrypt'>;

const DATA_KEY_BYTES = 32;
const ENCRYPTED_ENTRY_PREFIX = '{"heapBytes":';

export function createDataKey(): Buffer {
  return randomBytes(DATA_KEY_BYTES);
}

export function createDataKeyCipher(dataKey: Uint8Array): TextCipher {
  return { encrypt: (text) => encryptText(dataKey, text), decrypt: (ciphertext) => decryptText(dataKey, ciphertext) };
}

/** Returns `text` unchanged without a `dataKey`. For version 0, `cipher` encrypts the data key. */
export function encryptEntry(text: string, dataKey: Uint8Array | undefined, cipher?: TextCipher): string {
  if (!dataKey) return text;
  return JSON.stringify({
    heapBytes: Math.ceil(measureJson(text).heapBytes),
    doubt: text.includes(IN_FLIGHT_TASK_JSON) ? 'may_land' : undefined,
    ciphertext: encryptText(dataKey, text),
    sealedHeaders: cipher?.encrypt(Buffer.from(dataKey).toString('base64')),
  } satisfies StoredEncryptedEntry);
}

export function decryptEntry(text: string, dataKey: Uint8Array | undefined): string {
  return dataKey ? decryptText(dataKey, (JSON.parse(text) as StoredEncryptedEntry).ciphertext) : text;
}

/** Returns the data key in `initialEntry`, or undefined if the saga's log is not encrypted. */
export function readDataKey(initialEntry: string, cipher: TextCipher): Buffer | undefined {
  if (!initialEntry.startsWith(ENCRYPTED_ENTRY_PREFIX)) return undefined;
  const { sealedHeaders } = JSON.parse(initialEntry) as StoredEncryptedEntry;
  return Buffer.from(cipher.decrypt(sealedHeaders!), 'base64');
}

/** Returns the estimated heap of the plaintext of `text`, or undefined if `text` is not encrypted. */
export function readEncryptedHeapBytes(text: string): number | undefined {
  if (!text.startsWith(ENCRYPTED_ENTRY_PREFIX)) return undefined;
  return Number(text.slice(ENCRYPTED_ENTRY_PREFIX.length, text.indexOf(',')));
}
