import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { getOwningTeam, type Principal } from '#auth';
import { getVisibleCatalog, assertSourceNotPaused, Catalog, type CatalogSnapshot, createNotFoundError } from '#catalog';
import { findByName, quoteName } from '#connector';
import { FabricError, appendPointer } from '#errors';
import { type JsonObject, parseJson, stringifyJson } from '#json';
import { Logger, Settings } from '#runtime';
import { emitQuery } from '#tsql';
import type { ExplanationDto, QueryRequestDto, QueryResultDto } from './api/queries.dto.ts';
import { bindStatement, toPlannedTable, type ColumnScale, buildSelectAllSql, withScales } from './binding.ts';
import { listConstantExpressions } from './core/plan.ts';
import { describeResultColumns } from './core/result-columns.ts';
import { ConstantFolder } from './engine/constants.ts';
import { DuckDbService } from './engine/duckdb.service.ts';
import { EstimateCache } from './engine/estimate-cache.ts';
import { Estimator, type ScheduledPlan } from './engine/estimates.ts';
import { executePlan, type ExecutionResult } from './engine/execute.ts';
import { EngineError } from './engine/errors.ts';
import { DecimalScaleError } from './engine/type-mismatch.ts';
import { NonFiniteValueError } from './engine/non-finite.ts';
import type { ResultFormat, ResultBody } from './engine/results.ts';
import { TempDirectoryManager } from './engine/temp-directory-manager.ts';
import { StagingArea } from './engine/staging.ts';
import { QueryWorkspace } from './engine/workspace.ts';
import { QueryLogService } from './log/query-log.service.ts';
import { toPlannedSourceDto, type QueryProfile } from './query-profile.ts';
import { StatementCache } from './statement-cache.ts';

export type ExecutionOptions = QueryScope & {
  readonly format: ResultFormat;
  readonly disconnectSignal: AbortSignal;
  readonly profile: QueryProfile;
};

/** What a statement sees: a step's catalog, or the part of the latest catalog that exists for a caller. */
export type QueryScope = { readonly snapshot: CatalogTables } | { readonly caller: Principal };

export type QueryContext = ExecutionOptions & { readonly caller: Principal };

export interface QueryResponse {
  readonly content: ResultBody['content'];
  readonly metadata: Omit<QueryResultDto, 'rows'>;
}

export type CatalogTables = Pick<CatalogSnapshot, 'tables' | 'virtualTables'>;

/** What earlier attempts of a query found in its data. The next attempt is planned accordingly. */
interface AttemptFindings {
  readonly scales: readonly ColumnScale[];
  readonly hasNonFinite: boolean;
}

const NO_FINDINGS: AttemptFindings = { scales: [], hasNonFinite: false };

/** Plans a statement, fetches its tables concurrently, and executes it over the fetched rows. */
@Injectable()
export class QueryService implements OnApplicationShutdown {
  private readonly runningQueries = new Set<Promise<QueryResponse>>();
  private readonly estimateCache = new EstimateCache();
  private readonly constantFolder = new ConstantFolder();

  constructor(
    private readonly catalog: Catalog,
    private readonly duckDb: DuckDbService,
    private readonly tempDirectory: TempDirectoryManager,
    private readonly queryLog: QueryLogService,
    private readonly settings: Settings,
    private readonly log: Logger,
    private readonly statementCache: StatementCache,
  ) {}

  /** The HTTP server has closed by now, so every query has ended or is being cancelled. */
  async onApplicationShutdown(): Promise<void> {
    await Promise.allSettled(this.runningQueries);
    await this.queryLog.flush();
  }

  run(request: QueryRequestDto, queryContext: QueryContext): Promise<QueryResponse> {
    const response = this.runAndRecord(request, queryContext).finally(() => this.runningQueries.delete(response));
    this.runningQueries.add(response);
    return response;
  }

  /** Like `run`, but leaves no entry in the query log. */
  execute(request: QueryRequestDto, options: ExecutionOptions): Promise<ExecutionResult> {
    return this.executeWithRetry(request, options, NO_FINDINGS);
  }

  private async runAndRecord(request: QueryRequestDto, queryContext: QueryContext): Promise<QueryResponse> {
    const { caller, profile } = queryContext;
    const entry = { ...request, keyName: caller.name, team: getOwningTeam(caller), profile };
    try {
      const { content, rowCount, columns } = await this.execute(request, queryContext);
      const { requestId, sourceSummaries } = profile;
      const totalMs = profile.finish();
      this.queryLog.record({ ...entry, totalMs, rowCount });
      return {
        content,
        metadata: { rowCount, columns, originalSql: request.sql, totalMs, requestId, sourceSummaries },
      };
    } catch (error) {
      this.queryLog.record({ ...entry, totalMs: profile.finish(), error });
      throw error;
    }
  }

  explain(request: QueryRequestDto, caller: Principal, disconnectSignal: AbortSignal): Promise<ExplanationDto> {
    return this.runInWorkspace(disconnectSignal, 0, NO_FINDINGS, async (workspace) => {
      const { query, fetches, scheduledFetches } = await this.planRequest(request, workspace, NO_FINDINGS, { caller });
      const sources = fetches.map(async (fetch) => {
        const dependencies = await new Estimator(workspace, this.estimateCache).listUsefulDependencies(
          scheduledFetches.find((scheduledFetch) => scheduledFetch.fetch === fetch)!,
        );
        return toPlannedSourceDto({ fetch, plan: fetch.plan, dependencies });
      });
      return {
        originalSql: request.sql,
        columns: describeResultColumns(query),
        sourceSummaries: await Promise.all(sources),
        engineSql: emitQuery(query, (scan) => quoteName(scan.table)),
      };
    });
  }

  /** Returns the query that selects the whole result of the `SpRead` procedure `name`. */
  async buildProcedureQuery(name: string, caller: Principal, parameters: JsonObject = {}): Promise<QueryRequestDto> {
    const snapshot = getVisibleCatalog(await this.catalog.refresh(), caller);
    const table = snapshot.findTable(name);
    if (!table) throw createNotFoundError('capability', name, snapshot.tables);
    if (table.kind !== 'SpRead') {
      throw new FabricError('INVALID_QUERY', `"${table.name}" is of the kind ${table.kind}, and not SpRead.`, {
        hint: 'Read a table with POST /api/query, and call a procedure that writes from a saga.',
      });
    }
    const inputs = table.schema.parameters ?? [];
    const unknownName = Object.keys(parameters).find((parameterName) => !findByName(inputs, parameterName));
    if (unknownName !== undefined) {
      throw createNotFoundError('parameter', unknownName, inputs, {
        code: 'UNKNOWN_PARAMETER',
        pointer: appendPointer('/parameters', unknownName),
      });
    }
    return { sql: buildSelectAllSql(table.name), parameters };
  }

  private async executeWithRetry(
    request: QueryRequestDto,
    options: ExecutionOptions,
    findings: AttemptFindings,
  ): Promise<ExecutionResult> {
    const { format, disconnectSignal, profile } = options;
    try {
      return await this.runInWorkspace(
        disconnectSignal,
        profile.getElapsedMs(),
        findings,
        async (workspace, staging) => {
          const plan = await profile.measureSpan('plan', () => this.planRequest(request, workspace, findings, options));
          const estimator = new Estimator(workspace, this.estimateCache);
          return executePlan(plan, { workspace, staging, estimator, profile, format, maxRows: request.maxRows });
        },
      );
    } catch (error) {
      if (error instanceof DecimalScaleError)
        return this.executeWithRetry(request, options, { ...findings, scales: [...findings.scales, error] });
      if (error instanceof NonFiniteValueError)
        return this.executeWithRetry(request, options, { ...findings, hasNonFinite: true });
      throw error;
    }
  }

  private async planRequest(
    request: QueryRequestDto,
    workspace: QueryWorkspace,
    { scales, hasNonFinite }: AttemptFindings,
    scope: QueryScope,
  ): Promise<ScheduledPlan> {
    const { sql, parameters = {} } = request;
    const catalog =
      'snapshot' in scope ? scope.snapshot : getVisibleCatalog(await this.catalog.refresh(), scope.caller);
    const tables = scales.length > 0 ? withScales(catalog.tables, scales) : catalog.tables;
    const boundQuery =
      scales.length > 0
        ? bindStatement(sql, { tables, virtualTables: catalog.virtualTables }, this.settings, parameters)
        : this.statementCache.bindStatement(sql, catalog, parameters);
    const evaluateConstant = await this.constantFolder.foldConstants(workspace, listConstantExpressions(boundQuery));
    // Normalizes numbers: their literal form matters only to the statement, and a procedure's integer input must accept
    // 2.0.
    const inputs = parseJson(stringifyJson(parameters)) as JsonObject;
    const context = {
      getTable(name: string) {
        // A step, which passes `snapshot`, was admitted before the pause, and may finish.
        if ('caller' in scope) assertSourceNotPaused(findByName(tables, name)!);
        return toPlannedTable(tables, name, hasNonFinite);
      },
      parameters: inputs,
      evaluateConstant,
    };
    return new Estimator(workspace, this.estimateCache).choosePlan(boundQuery, context);
  }

  private async runInWorkspace<T>(
    disconnectSignal: AbortSignal,
    elapsedMs: number,
    { hasNonFinite }: AttemptFindings,
    operation: (workspace: QueryWorkspace, stagingArea: StagingArea) => Promise<T>,
  ): Promise<T> {
    disconnectSignal.throwIfAborted();
    const workspace = new QueryWorkspace(this.duckDb, this.tempDirectory, this.settings, elapsedMs);
    const stagingArea = new StagingArea(workspace, hasNonFinite);
    disconnectSignal.addEventListener('abort', () => workspace.stop(disconnectSignal.reason));
    try {
      return await operation(workspace, stagingArea);
    } catch (error) {
      throw error instanceof EngineError
        ? ((await stagingArea.mismatchDetector.explainError(error)) ?? error.toFabricError() ?? error)
        : error;
    } finally {
      workspace.close().catch((error: unknown) => this.log.warn({ err: error }, 'Cleaning up after a query failed'));
    }
  }
}
