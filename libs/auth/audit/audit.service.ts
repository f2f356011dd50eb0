import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { parseTimeRange } from '#http/server';
import type { AuditAction } from './audit-log.ts';
import type { AuditPageDto, AuditQueryDto } from './audit.dto.ts';

const DEFAULT_PAGE_SIZE = 50;

// The statement is not prepared, so the planner removes each condition whose parameter is null.
const LIST_ENTRIES = `
  SELECT id, created_at AS at, actor AS by, action, target, changed_fields AS "changedFields", details
  FROM kiwi_audit_entries
  WHERE ($1::text IS NULL OR action = $1) AND ($2::text IS NULL OR actor = $2) AND ($3::text IS NULL OR target = $3)
    AND ($4::float8 IS NULL OR created_at >= to_timestamp($4 / 1000))
    AND ($5::float8 IS NULL OR created_at <= to_timestamp($5 / 1000))
    AND ($6::bigint IS NULL OR id < $6)
  ORDER BY id DESC LIMIT $7`;

interface AuditRow {
  readonly id: string;
  readonly at: Date;
  readonly by: string;
  readonly action: AuditAction;
  readonly target: string;
  readonly changedFields: string[];
  readonly details: object | null;
}

/** Reads the entries that `recordAuditEntry` and the sagas' group commit insert. */
@Injectable()
export class AuditService {
  constructor(private readonly database: DataSource) {}

  async listEntries({ action, by, target, from, to, limit, cursor }: AuditQueryDto): Promise<AuditPageDto> {
    const pageSize = Number(limit ?? DEFAULT_PAGE_SIZE);
    const { fromTime, toTime } = parseTimeRange(from, to);
    const parameters = [action, by, target, fromTime, toTime, cursor, pageSize + 1];
    const rows = await this.database.query<AuditRow[]>(LIST_ENTRIES, parameters);
    return {
      entries: rows.slice(0, pageSize).map(({ id: _id, at, details, ...fields }) => ({
        at: at.toISOString(),
        ...fields,
        details: details ?? undefined,
      })),
      nextCursor: rows.length > pageSize ? rows[pageSize - 1]!.id : null,
    };
  }
}
