import { IsOptional } from 'class-validator';
import { type Column, findByName, type TableSchema } from '#connector';
import type { JsonObject } from '#json';
import { IsOneOf, IsText, validateDto } from '#http/server';
import { SCORE, selectVector } from '../../vector/search.ts';
import { isVector, VIRTUAL_COLUMN_TYPE } from '../postgres/types.ts';

const DISTANCE_METRICS = ['cosine', 'dot', 'euclidean', 'manhattan'] as const;
export type Metric = (typeof DISTANCE_METRICS)[number];

/** A capability's options. */
class VectorOptions {
  @IsOptional() @IsText() vectorColumn?: string;
  @IsOptional() @IsOneOf(DISTANCE_METRICS) metric?: Metric;
}

interface VectorTable extends TableSchema {
  /** The vector columns. Stored separately because a capability's `columns` may exclude them. */
  readonly vectors?: readonly Column[];
}

export function withScoreColumn(schema: TableSchema): VectorTable {
  const vectors = schema.columns.filter(({ nativeType }) => isVector(nativeType));
  if (vectors.length === 0) return schema;
  const name = findByName(schema.columns, SCORE.name) ? `search_${SCORE.name}` : SCORE.name;
  return { ...schema, vectors, columns: [...schema.columns, { ...SCORE, name, nativeType: VIRTUAL_COLUMN_TYPE }] };
}

export function hasVectors({ vectors }: VectorTable): boolean {
  return vectors !== undefined;
}

/**
 * Returns the column and metric that a search of `table` uses, or undefined if the table has no vectors. Throws if
 * `options` is invalid.
 */
export function getVectorComparison(
  table: VectorTable,
  options: JsonObject,
): { column: Column; metric: Metric } | undefined {
  const { vectorColumn, metric = 'cosine' } = validateDto(VectorOptions, { ...options }, '/options');
  const column = selectVector(table, vectorColumn);
  return column && { column, metric };
}
