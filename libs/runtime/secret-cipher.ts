import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from 'node:crypto';

const IV_BYTES = 12;
const TAG_BYTES = 16;

/**
 * Encrypts secrets for storage with AES-256-GCM. During key rotation it also decrypts secrets that were encrypted with
 * `otherKey`.
 */
export class SecretCipher {
  /** Identifies the key without revealing it. */
  readonly fingerprint: string;
  readonly other?: SecretCipher;
  readonly #key: Buffer;

  constructor(secretKey: string, otherKey?: string) {
    // The setting may be a passphrase, so it is stretched.
    this.#key = scryptSync(secretKey, 'kiwi-fabric secrets', 32);
    this.fingerprint = createHmac('sha256', this.#key).update('fingerprint').digest('hex');
    this.other = otherKey === undefined || otherKey === secretKey ? undefined : new SecretCipher(otherKey);
  }

  encrypt(text: string): string {
    return encryptText(this.#key, text);
  }

  /** Throws if `ciphertext` was encrypted with neither key. */
  decrypt(ciphertext: string): string {
    const text = this.tryDecryptWithOwnKey(ciphertext) ?? this.other?.tryDecryptWithOwnKey(ciphertext);
    if (text === undefined) throw new Error('A stored secret is encrypted with a key that this node does not have.');
    return text;
  }

  /** Returns undefined unless `ciphertext` was encrypted with this cipher's own key. */
  tryDecryptWithOwnKey(ciphertext: string): string | undefined {
    try {
      return decryptText(this.#key, ciphertext);
    } catch {
      return undefined;
    }
  }
}

/** Returns the IV, the ciphertext and the authentication tag, in base64. `key` has 32 bytes. */
export function encryptText(key: Uint8Array, text: string): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, iv);
  return Buffer.concat([iv, cipher.update(text, 'utf8'), cipher.final(), cipher.getAuthTag()]).toString('base64');
}

/** Throws unless `ciphertext` is a result of `encryptText` with `key`. */
export function decryptText(key: Uint8Array, ciphertext: string): string {
  const bytes = Buffer.from(ciphertext, 'base64');
  const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString('utf8');
}
