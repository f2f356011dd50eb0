import { collectRelationNodes, type Relation } from '#tsql';
import { guardSubqueries } from '../core/guarded-subqueries.ts';
import { tryMapItems } from '../core/expression-translator.ts';
import { findLookup } from '../core/lookup.ts';
import { type ResultColumn, describeResultColumns } from '../core/result-columns.ts';
import type { QueryProfile } from '../query-profile.ts';
import type { Estimator, ScheduledPlan } from './estimates.ts';
import { type CsvInput, toCsvInput } from './csv-input.ts';
import { EngineError } from './errors.ts';
import { FetchCoordinator } from './fetch-coordinator.ts';
import { guardNonFiniteValues } from './non-finite.ts';
import { type ResultFormat, type ResultBody, isJsonFormat, readSmallResult, writeResult } from './results.ts';
import { canSerializeLookupResult, serializeLookupResult } from './lookup-result.ts';
import type { StagingArea } from './staging.ts';
import type { QueryWorkspace } from './workspace.ts';

const MAX_SMALL_RESULT_ROWS = 5000;
const MAX_SMALL_AGGREGATION_INPUT_ROWS = 100_000;

export interface ExecutionContext {
  readonly workspace: QueryWorkspace;
  readonly staging: StagingArea;
  readonly estimator: Estimator;
  readonly profile: QueryProfile;
  readonly format: ResultFormat;
  readonly maxRows?: number;
}

export type ExecutionResult = ResultBody & { readonly columns: ResultColumn[] };

export async function executePlan(plan: ScheduledPlan, execution: ExecutionContext): Promise<ExecutionResult> {
  const { workspace, staging, estimator, profile, format, maxRows } = execution;
  const { query, fetches } = plan;
  const { relations } = collectRelationNodes(query.root);
  const isRecursive = relations.some(({ kind }) => kind === 'recursion');
  const scanCount = isRecursive ? Infinity : relations.filter(({ kind }) => kind === 'scan').length;
  const fetchCoordinator = new FetchCoordinator(workspace, staging, profile, estimator, scanCount);
  fetchCoordinator.start(plan);
  const columns = describeResultColumns(query);

  const lookup = canSerializeLookupResult(columns, format) ? findLookup(plan) : undefined;
  if (!lookup) workspace.connectEarly();
  // Recursion and unnesting can generate any number of rows.
  const generatesRows = isRecursive || relations.some(({ kind }) => kind === 'unnest');

  const isOrdered = relations.some(({ kind }) => kind === 'sort');
  const reducesRows = relations.some((node) => node.kind === 'aggregate' || (node.kind === 'sort' && node.limit));
  const buildRowsSql = (root: Relation, relations?: ReadonlyMap<number, string>): string => {
    const guardedQuery = staging.allowsNonFinite ? guardNonFiniteValues({ ...query, root }) : { ...query, root };
    const relationSql = staging.buildQuerySql(guardedQuery, relations);
    return maxRows ? `(SELECT * FROM ${relationSql} LIMIT ${maxRows})` : relationSql;
  };

  const runPrepared = async (inputs: readonly CsvInput[]): Promise<ResultBody | undefined> => {
    const relationSqls = fetches.flatMap(({ scanIds }, index) =>
      scanIds.map((id) => [id, inputs[index]!.relationSql] as const),
    );
    const rows = buildRowsSql(query.root, new Map(relationSqls));
    const texts = inputs.map(({ text }) => text);
    return readSmallResult({ rows, columns, isOrdered }, format, (sql) => workspace.queryPrepared(sql, texts)).catch(
      (error: unknown) => (error instanceof EngineError ? undefined : Promise.reject(error)),
    );
  };
  const csvs = isJsonFormat(format) && !generatesRows ? await fetchCoordinator.getSmallCsvs(fetches) : undefined;
  let inputs: CsvInput[] | undefined;
  if (csvs) {
    const result = await profile.measureSpan('execute', async () => {
      const csvsByFetch = fetches.map((fetch, index) => [fetch, csvs[index]!] as const);
      const lookupResult = lookup && serializeLookupResult(lookup, csvsByFetch, { columns, maxRows }, format);
      if (lookupResult) return lookupResult;
      inputs = tryMapItems([...csvs.entries()], ([index, csv]) => toCsvInput(fetches[index]!, csv, index));
      return inputs && runPrepared(inputs);
    });
    // After a failure, or if the result is large, the staged rows decide.
    if (result) return { ...result, columns };
  }

  await Promise.all(fetches.map((fetch) => fetchCoordinator.ensureStaged(fetch)));
  const isLikelySmall =
    !inputs &&
    !generatesRows &&
    profile.rowsFetched <= (reducesRows ? MAX_SMALL_AGGREGATION_INPUT_ROWS : MAX_SMALL_RESULT_ROWS);
  const writeRoot = (root: Relation): Promise<ResultBody> =>
    writeResult(workspace, { rows: buildRowsSql(root), columns, isOrdered, isLikelySmall }, format);
  return { ...(await profile.measureSpan('execute', () => writeWithGuardFallback(query.root, writeRoot))), columns };
}

/**
 * Calls `writeRoot`. After a data error, retries once with guards that skip the subqueries of branches that are not
 * taken.
 */
async function writeWithGuardFallback(
  root: Relation,
  writeRoot: (root: Relation) => Promise<ResultBody>,
): Promise<ResultBody> {
  try {
    return await writeRoot(root);
  } catch (error) {
    const guardedRoot = isDataError(error) && guardSubqueries(root);
    if (!guardedRoot) throw error;
    return writeRoot(guardedRoot).catch((guardedError: unknown) => {
      const isUnsupported = guardedError instanceof EngineError && guardedError.toFabricError()?.code === 'UNSUPPORTED';
      throw isUnsupported ? error : guardedError;
    });
  }
}

function isDataError(error: unknown): boolean {
  return error instanceof EngineError && error.toFabricError()?.code === 'QUERY_FAILED';
}
