import { LRUCache } from 'lru-cache';
import type { Json, JsonObject } from '#json';
import type { Settings } from '#runtime';
import { type BoundQuery, collectRelationNodes, listParameterUses, type ParameterUse, SqlError } from '#tsql';
import { getSqlLimits } from '../binding.ts';
import type { QueryNamespace } from '../namespace.ts';
import type { StatementCache } from '../statement-cache.ts';

/**
 * The binder types a parameter by its value, so an unknown value is bound as NULL. Where NULL is invalid, these are
 * tried: a row count or other integer, a format, a JSON path and a time zone.
 */
const PLACEHOLDER_VALUES: readonly Json[] = [1, 'd', '$', 'UTC'];
const MAX_PLACEHOLDER_ATTEMPTS = 16;
const MAX_CACHED_SQL_LENGTH = 4 * 1024 * 1024;
const BYTES_PER_PARAMETER_USE = 128;

type Located = Pick<ParameterUse, 'position'>;

interface StatementDescription {
  readonly columnNames: readonly string[];
  readonly tableNames: readonly string[];
}

/** Binds statements against one catalog snapshot, before all of their parameters have values. */
export class StatementBinder {
  /** By SQL text: the result of binding with no known parameter, which each reference to a step needs. */
  private readonly results = new LRUCache<string, StatementDescription | SqlError>({
    max: 1000,
    maxSize: MAX_CACHED_SQL_LENGTH,
    sizeCalculation: (_result, sql) => sql.length + 1,
  });
  /** By SQL text. Each attempt of a step needs them. */
  private readonly parameterUses = new LRUCache<string, readonly ParameterUse[]>({
    max: 1000,
    maxSize: MAX_CACHED_SQL_LENGTH,
    sizeCalculation: (uses, sql) => sql.length + uses.length * BYTES_PER_PARAMETER_USE + 1,
    memoMethod: (sql) => {
      const usesByName = new Map<string, ParameterUse>();
      for (const use of listParameterUses(sql, getSqlLimits(this.settings))) usesByName.getOrInsert(use.name, use);
      return [...usesByName.values()];
    },
  });

  constructor(
    private readonly namespace: QueryNamespace,
    private readonly settings: Settings,
    private readonly statementCache: StatementCache,
  ) {}

  /** Returns the first use of each parameter of `sql`. */
  listParameters(sql: string): readonly ParameterUse[] {
    return this.parameterUses.memo(sql);
  }

  describeQuery(sql: string, knownParameters?: JsonObject): StatementDescription {
    const result = (knownParameters ? undefined : this.results.get(sql)) ?? this.bindOrGetError(sql, knownParameters);
    if (result instanceof SqlError) {
      if (!knownParameters) this.results.set(sql, result);
      throw result;
    }
    this.results.set(sql, result);
    return result;
  }

  private bindOrGetError(sql: string, knownParameters: JsonObject = {}): StatementDescription | SqlError {
    const isUnknown = ({ name }: ParameterUse): boolean => !Object.hasOwn(knownParameters, name);
    if (!this.listParameters(sql).some(isUnknown)) return this.tryBind(sql, knownParameters);
    const unknownUses = listParameterUses(sql, getSqlLimits(this.settings)).filter(isUnknown);
    let parameters: JsonObject = {
      ...knownParameters,
      ...Object.fromEntries(unknownUses.map(({ name }) => [name, null])),
    };
    const firstResult = this.tryBind(sql, parameters);
    let result = firstResult;
    let candidates = listCandidates(unknownUses, parameters, result);
    for (let attempt = 0; attempt < MAX_PLACEHOLDER_ATTEMPTS && candidates.length > 0; attempt++) {
      const nextParameters = { ...parameters, ...candidates.shift() };
      const nextResult = this.tryBind(sql, nextParameters);
      // A placeholder is kept if it removes the error at the current position.
      if (nextResult instanceof SqlError && getDistance(nextResult, result as SqlError) === 0) continue;
      [parameters, result] = [nextParameters, nextResult];
      candidates = listCandidates(unknownUses, parameters, result);
    }
    // A later value error may be caused by a placeholder.
    return isValueError(result) ? firstResult : result;
  }

  private tryBind(sql: string, parameters: JsonObject): StatementDescription | SqlError {
    try {
      return describeBoundQuery(this.statementCache.bindStatement(sql, this.namespace, parameters));
    } catch (error) {
      if (error instanceof SqlError) return error;
      throw error;
    }
  }
}

function describeBoundQuery({ root, columns }: BoundQuery): StatementDescription {
  const tableNames = collectRelationNodes(root).relations.flatMap((node) =>
    node.kind === 'scan' ? [node.table] : node.kind === 'virtual' ? [node.name] : [],
  );
  return { columnNames: columns.map(({ name }) => name), tableNames: [...new Set(tableNames)] };
}

/** Whether `result` is an error that another value of a parameter may remove. */
function isValueError(result: StatementDescription | SqlError): result is SqlError {
  return result instanceof SqlError && (result.code === 'INVALID_QUERY' || result.code === 'UNSUPPORTED');
}

/** Lists the placeholders to try after `result`, starting with the NULL parameter that is nearest to its error. */
function listCandidates(
  uses: readonly ParameterUse[],
  parameters: JsonObject,
  result: StatementDescription | SqlError,
): JsonObject[] {
  if (!isValueError(result)) return [];
  const sortedUses = uses.toSorted((left, right) => getDistance(left, result) - getDistance(right, result));
  const names = new Set(sortedUses.map(({ name }) => name).filter((name) => parameters[name] === null));
  return [...names].flatMap((name) => PLACEHOLDER_VALUES.map((value) => ({ [name]: value })));
}

/** Orders by lines first, and then by columns. */
function getDistance({ position: from }: Located, { position: to }: Located): number {
  return Math.abs((from.line - to.line) * 2 ** 30 + from.column - to.column);
}
