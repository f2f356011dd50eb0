import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { PoolClient } from 'pg';
import { DataSource } from 'typeorm';
import { isSingleLineString } from '#http/server';
import { Batcher } from '#runtime';
import { MAX_STORED_NAME_LENGTH } from './definition-names.ts';
import { type Definition, DefinitionRepository } from './definition.repository.ts';

const MAX_CACHED_DEFINITIONS = 1000;
const MAX_CACHED_BYTES = 4 * 1024 * 1024;

// A name that is deleted and saved again repeats its version numbers, but not `xmin`, the inserting transaction.
const READ_CURRENT_ROWS = `
  SELECT stored.* FROM unnest($1::text[], $2::int[]) WITH ORDINALITY AS requested (name, version, ordinal)
  LEFT JOIN LATERAL (
    SELECT version, xmin::text, octet_length(body) + coalesce(octet_length(sealed_headers), 0) AS size
    FROM kiwi_saga_definitions
    WHERE name = requested.name AND (requested.version IS NULL OR version = requested.version)
    ORDER BY version DESC LIMIT 1) stored ON true
  ORDER BY ordinal`;

interface Lookup {
  readonly name: string;
  readonly version?: number;
}

type CurrentRow = { readonly version: number; readonly xmin: string; readonly size: number } | { readonly xmin: null };

/**
 * Keeps parsed, decrypted definitions for submissions. Each lookup queries the database for the current row, so a change
 * through any node applies to the next submission. Concurrent lookups share that query.
 */
@Injectable()
export class DefinitionCache {
  private readonly definitionsByRow = new LRUCache<string, Promise<Definition | undefined>>({
    max: MAX_CACHED_DEFINITIONS,
    maxSize: MAX_CACHED_BYTES,
  });
  private readonly batcher = new Batcher((lookups: Lookup[]) => this.readCurrentRows(lookups), { maxItems: 200 });

  constructor(
    private readonly database: DataSource,
    private readonly repository: DefinitionRepository,
  ) {}

  /** Returns the latest version of `name`, unless `version` is set. Sagas share the result, so it must not be modified. */
  async findDefinition(name: string, version?: number): Promise<Definition | undefined> {
    if (!isSingleLineString(name, MAX_STORED_NAME_LENGTH)) return undefined;
    const row = await this.batcher.add({ name, version });
    if (row.xmin === null) return undefined;
    const rowKey = `${row.xmin}/${row.version}/${name}`;
    let definition = this.definitionsByRow.get(rowKey);
    if (!definition) {
      definition = this.repository.findDecrypted(name, row.version);
      this.definitionsByRow.set(rowKey, definition, { size: row.size });
      definition.catch(() => this.definitionsByRow.delete(rowKey));
    }
    return definition;
  }

  private async readCurrentRows(lookups: Lookup[]): Promise<CurrentRow[]> {
    const values = [lookups.map(({ name }) => name), lookups.map(({ version }) => version ?? null)];
    // TypeORM cannot prepare a statement, and planning this one takes three times as long as running it.
    await using runner = this.database.createQueryRunner();
    const client = (await runner.connect()) as PoolClient;
    return (await client.query<CurrentRow>({ name: 'kiwi_current_definitions', text: READ_CURRENT_ROWS, values })).rows;
  }
}
