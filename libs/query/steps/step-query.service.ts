import { Injectable } from '@nestjs/common';
import type { CatalogSnapshot } from '#catalog';
import { FabricError } from '#errors';
import type { JsonObject } from '#json';
import { Settings } from '#runtime';
import { QueryProfile } from '../query-profile.ts';
import { type CatalogTables, QueryService } from '../query.service.ts';
import { StatementCache } from '../statement-cache.ts';
import { StatementBinder } from './statement-binder.ts';
import { StepResult } from './step-result.ts';

interface StepQuery {
  readonly sql: string;
  readonly parameters: JsonObject;
  readonly snapshot: CatalogSnapshot;
  readonly timeoutMs: number;
}

/** Binds and runs the statements of saga steps. They are not in the query log, which other keys can read. */
@Injectable()
export class StepQueryService {
  private readonly bindersBySnapshot = new WeakMap<CatalogSnapshot, StatementBinder>();
  private readonly tablesBySnapshot = new WeakMap<CatalogSnapshot, CatalogTables>();

  constructor(
    private readonly queryService: QueryService,
    private readonly settings: Settings,
    private readonly statementCache: StatementCache,
  ) {}

  getBinder(snapshot: CatalogSnapshot): StatementBinder {
    return this.bindersBySnapshot.getOrInsertComputed(
      snapshot,
      () => new StatementBinder(snapshot, this.settings, this.statementCache),
    );
  }

  async runQuery({ sql, parameters, snapshot, timeoutMs }: StepQuery): Promise<StepResult> {
    const catalogTables = this.tablesBySnapshot.getOrInsertComputed(snapshot, withKeyPushdown);
    const controller = new AbortController();
    const timer = setTimeout(() => {
      controller.abort(new FabricError('QUERY_TIMEOUT', `The query took longer than timeoutMs (${timeoutMs}).`));
    }, timeoutMs);
    try {
      return new StepResult(
        await this.queryService.execute(
          { sql, parameters },
          { format: 'json', disconnectSignal: controller.signal, profile: new QueryProfile(), snapshot: catalogTables },
        ),
      );
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Raises `predicateCapabilities` from its default, `None`, to `Partial` for the tables of SQL databases. Each run of a
 * saga would otherwise read a whole table to find one row.
 */
function withKeyPushdown({ tables, virtualTables }: CatalogTables): CatalogTables {
  return {
    virtualTables,
    tables: tables.map((table) =>
      table.kind === 'Table' && table.source.row.type === 'Rdbms' && table.row.predicateCapabilities === 'None'
        ? { ...table, row: { ...table.row, predicateCapabilities: 'Partial' } }
        : table,
    ),
  };
}
