const QUOTE = 0x22;
const COMMA = 0x2c;
const LINE_FEED = 0x0a;
const BUCKET_BITS = 12;

export const BUCKET_COUNT = 2 ** BUCKET_BITS;

/** `start` and `end` delimit the row, with its line feed. The two hashes are the halves of its 64-bit hash. */
type RowVisitor = (bucket: number, firstHash: number, secondHash: number, start: number, end: number) => void;

/**
 * Hashes each row of `csv`, which has only complete rows. A row's bucket depends only on its first `keyFieldCount`
 * fields, so every version of a row is in one bucket. With a `keyFieldCount` of 0, it depends on the whole row.
 */
export function hashRows(csv: Buffer, keyFieldCount: number, visitRow: RowVisitor): void {
  for (let start = 0, index = 0; index < csv.length; start = index) {
    let firstHash = 0x6a09e667;
    let secondHash = 0x3c6ef372;
    let keyHash = 0;
    let fieldCount = 0;
    let isQuoted = false;
    while (index < csv.length) {
      const byte = csv[index++]!;
      // Each round is a bijection of its hash, so a single changed byte always changes the result.
      firstHash = Math.imul(firstHash ^ byte, 0x85ebca6b);
      firstHash ^= firstHash >>> 15;
      secondHash = Math.imul(secondHash ^ byte, 0x27d4eb2f);
      secondHash ^= secondHash >>> 13;
      if (byte > COMMA) continue;
      if (byte === QUOTE) isQuoted = !isQuoted;
      if (isQuoted || (byte !== COMMA && byte !== LINE_FEED)) continue;
      if (++fieldCount === keyFieldCount || keyFieldCount === 0) keyHash = firstHash;
      if (byte === LINE_FEED) break;
    }
    const bucket = mixBits(keyHash) >>> (32 - BUCKET_BITS);
    visitRow(bucket, mixBits(firstHash), mixBits(secondHash), start, index);
  }
}

/** The finalizer of MurmurHash3, after which the hashes of similar rows do not cancel out in a sum. */
function mixBits(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
