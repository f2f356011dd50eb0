import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { JsonObject } from '#json';
import { Settings } from '#runtime';
import { type BoundQuery, PreparedStatement } from '#tsql';
import { bindStatement, createBindOptions, getSqlLimits } from './binding.ts';
import type { QueryNamespace } from './namespace.ts';

const MAX_CACHE_BYTES = 16 * 1024 * 1024;
const MAX_ENTRY_BYTES = 2 * 1024 * 1024;
const MAX_CACHED_SQL_LENGTH = 16_000;

/**
 * Holds the parsed and bound forms of recent statements, by their text and namespace. It holds no rows. A caller's
 * grants select its namespace on every use, so it never gets a statement that was bound with other grants.
 */
@Injectable()
export class StatementCache {
  /** A catalog snapshot never changes, so its identity stands for its version. */
  private readonly namespaceIds = new WeakMap<QueryNamespace, number>();
  private readonly statements = new LRUCache<string, PreparedStatement>({
    maxSize: MAX_CACHE_BYTES,
    maxEntrySize: MAX_ENTRY_BYTES,
    sizeCalculation: ({ byteCount }) => byteCount,
  });
  private lastNamespaceId = 0;

  constructor(private readonly settings: Settings) {}

  bindStatement(sql: string, namespace: QueryNamespace, parameters?: JsonObject): BoundQuery {
    if (sql.length > MAX_CACHED_SQL_LENGTH) return bindStatement(sql, namespace, this.settings, parameters);
    const key = `${this.namespaceIds.getOrInsertComputed(namespace, () => ++this.lastNamespaceId)} ${sql}`;
    const cachedStatement = this.statements.get(key);
    const cachedByteCount = cachedStatement?.byteCount;
    const statement = cachedStatement ?? new PreparedStatement(sql, getSqlLimits(this.settings));
    const query = statement.bind(createBindOptions(namespace, this.settings, parameters));
    if (statement.byteCount !== cachedByteCount) {
      // `set` keeps the old size of an entry whose value is the same object.
      this.statements.delete(key);
      this.statements.set(key, statement);
    }
    return query;
  }
}
