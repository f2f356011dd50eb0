import { Injectable } from '@nestjs/common';
import { getTeamFilter, type Principal } from '#auth';
import { Catalog, type CatalogSnapshot, getVisibleCatalog } from '#catalog';
import { parseTimeRange } from '#http/server';
import { databaseClock } from '#runtime';
import { buildGapReports, type GapReport, parseLabels } from '../core/index.ts';
import { GapQueryDto, SagaQueryDto } from '../api/dto/requests.dto.ts';
import { GapPageDto, OpenGapDto, SagaPageDto, SagaSummaryDto } from '../api/dto/responses.dto.ts';
import { parseStatusFilter } from '../api/dto/status-filter.ts';
import { isErasedId } from '../store/internal-ids.ts';
import type { SagaFilter, SagaRow } from '../store/saga-search.ts';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

const DEFAULT_LIMIT = '50';
/** The reason of a gap is only in its saga's log, so this bounds the logs that one filtered page reads in vain. */
const MAX_SKIPPED_SAGAS = 500;
const MAX_BATCH_SIZE = 128;

/** Lists sagas and open gaps, newest first. */
@Injectable()
export class SagaListService {
  constructor(
    private readonly summaries: SagaSummaryRepository,
    private readonly instances: SagaInstanceCache,
    private readonly catalog: Catalog,
  ) {}

  async listSagas({ cursor, limit = DEFAULT_LIMIT, ...query }: SagaQueryDto, caller: Principal): Promise<SagaPageDto> {
    const filter = { ...toSagaFilter(query, this.catalog.current, caller), beforeId: cursor?.split('.')[0] };
    const rows = await this.summaries.listSagas(filter, Number(limit) + 1);
    const page = rows.slice(0, Number(limit));
    return { sagas: page.map(toSummaryDto), nextCursor: rows.length > page.length ? page.at(-1)!.id : null };
  }

  /** Returns a page of open gaps. A cursor is a saga's internal id, a dot, and the index of the saga's next gap. */
  async listOpenGaps({ cursor, limit = DEFAULT_LIMIT, reason }: GapQueryDto, caller: Principal): Promise<GapPageDto> {
    const [cursorId, startIndex = '0'] = cursor?.split('.') ?? [];
    const maxSagaCount = Number(limit) + (reason ? MAX_SKIPPED_SAGAS : 2);
    const rows = await this.summaries.listSagasWithOpenGaps(getTeamFilter(caller).team, cursorId, maxSagaCount + 1);
    const gaps: OpenGapDto[] = [];
    for await (const [{ id, sagaId, team }, sagaGaps] of this.readGaps(rows.slice(0, maxSagaCount))) {
      for (const [index, gap] of sagaGaps.entries()) {
        if (gap.accepted || (reason && gap.reason !== reason) || (id === cursorId && index < Number(startIndex)))
          continue;
        if (gaps.length === Number(limit)) return { gaps, nextCursor: `${id}.${index}` };
        gaps.push({ sagaId, team, ...gap });
      }
    }
    return { gaps, nextCursor: rows[maxSagaCount]?.id ?? null };
  }

  /**
   * Yields each row with its saga's gaps. The logs of a batch share one query. The batch size doubles from 1, because the
   * gaps of a single saga may fill a page.
   */
  private async *readGaps<Row extends { readonly id: string }>(
    rows: readonly Row[],
  ): AsyncGenerator<[Row, GapReport[]]> {
    const readSagaGaps = async (row: Row): Promise<[Row, GapReport[]]> => [
      row,
      (await this.instances.readLatest(row.id, ({ saga, state }) => buildGapReports(saga, state))) ?? [],
    ];
    for (let start = 0, size = 1; start < rows.length; start += size, size = Math.min(2 * size, MAX_BATCH_SIZE))
      yield* await Promise.all(rows.slice(start, start + size).map(readSagaGaps));
  }
}

export function toSagaFilter(
  { status, label, name, search, table, from, to }: SagaQueryDto,
  catalog: CatalogSnapshot,
  caller: Principal,
): SagaFilter {
  return {
    ...getTeamFilter(caller),
    statuses: status && parseStatusFilter(status),
    labels: label === undefined ? undefined : [label].flat(),
    name,
    prefix: search,
    table: table && (getVisibleCatalog(catalog, caller).findTable(table)?.name ?? table),
    ...parseTimeRange(from, to),
  };
}

function toSummaryDto({
  id,
  sagaId,
  team,
  name,
  labels,
  status,
  createdAt,
  endedAt,
  errorMessage,
}: SagaRow): SagaSummaryDto {
  return {
    sagaId,
    team,
    name: name ?? undefined,
    labels: labels ? parseLabels(labels) : undefined,
    success: status === 'succeeded',
    status,
    createdAt: createdAt.toISOString(),
    durationMs: Math.max(0, (endedAt?.getTime() ?? databaseClock.now()) - createdAt.getTime()),
    errorMessage: errorMessage === null ? undefined : (JSON.parse(errorMessage) as string),
    erased: isErasedId(id) || undefined,
  };
}
