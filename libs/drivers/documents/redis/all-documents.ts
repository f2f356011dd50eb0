import type { DocumentScan, KeyedDocument } from '#connector';
import type { JsonObject } from '#json';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { decodeByteString } from './keys.ts';
import { scanHashKeys } from './reader.ts';
import type { RedisCommand, RedisServer } from './server.ts';
import { EXPIRES_FIELD } from './storage-format.ts';

/** Reads every hash, which is the only type that a step writes. Its table is its key up to the first colon. */
export async function readAllDocuments(server: RedisServer, scan: DocumentScan): Promise<void> {
  for await (const batch of scanHashKeys(server, '*', scan)) {
    for (const [table, keys] of Map.groupBy(batch, (key) => key.toString().split(':', 1)[0]!)) {
      if (table !== RECEIPTS_TABLE && scan.includesTable(table))
        await scan.writeDocuments(table, await readHashes(server, keys, scan.deadline));
    }
  }
}

async function readHashes(server: RedisServer, keys: readonly Buffer[], deadline: number): Promise<KeyedDocument[]> {
  const commands = keys.flatMap((key) => ['HGETALL', 'PEXPIRETIME'].map((command): RedisCommand => [command, key]));
  const replies = await server.sendCommands(deadline, commands);
  return keys.flatMap((key, keyIndex) => {
    const texts = ((replies[2 * keyIndex] ?? []) as Buffer[]).map(decodeBytes);
    const fields: JsonObject = Object.fromEntries(
      texts.flatMap((name, index) => (index % 2 === 0 ? [[name, texts[index + 1]!]] : [])),
    );
    const expiresAt = Number(replies[2 * keyIndex + 1]);
    if (expiresAt >= 0) fields[EXPIRES_FIELD] = expiresAt;
    return texts.length === 0 ? [] : [{ key: { key: decodeBytes(key) }, fields }];
  });
}

function decodeBytes(bytes: Buffer): string {
  return decodeByteString(bytes.toString('latin1'));
}
