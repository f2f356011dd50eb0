import {
  splitConjuncts,
  type Expression,
  getOutputIds,
  getOutputColumns,
  type Relation,
  unwrapCollationKey,
} from '#tsql';
import { findCollatedColumn } from './collated-constraints.ts';
import { referencesOnly } from './conjuncts.ts';
import type { DynamicFilterTest } from './conditions.ts';
import { findKeySource } from './key-sources.ts';

/** Limits the quadratic cost: the analysis of each conjunct inspects all the others. */
const MAX_CONJUNCTS = 100;

/**
 * Derives dynamic filter tests from the equi-joins and semi-joins in `condition`. `visibleRelations` supply the columns
 * that `condition` references.
 */
export function deriveKeyTests(condition: Expression, visibleRelations: readonly Relation[]): DynamicFilterTest[] {
  return listLeadingConjuncts(condition).flatMap((conjunct) => deriveConjunctKeyTests(conjunct, visibleRelations));
}

function listLeadingConjuncts(condition: Expression): Expression[] {
  return splitConjuncts(condition).slice(0, MAX_CONJUNCTS);
}

function deriveConjunctKeyTests(conjunct: Expression, visibleRelations: readonly Relation[]): DynamicFilterTest[] {
  if (conjunct.kind === 'compare' && conjunct.operator === '=') {
    const [left, right] = conjunct.args as [Expression, Expression];
    return [...buildKeyTest(left, right, visibleRelations), ...buildKeyTest(right, left, visibleRelations)];
  }
  if (conjunct.kind === 'any' && conjunct.operator === '=') {
    return buildKeyTest(conjunct.args[0]!, getOutputColumns(conjunct.relation)[0]!, [conjunct.relation]);
  }
  if (conjunct.kind !== 'exists') return [];
  const filter = conjunct.relation.kind === 'project' ? conjunct.relation.input : conjunct.relation;
  if (filter.kind !== 'filter') return [];
  return deriveKeyTests(filter.condition, [filter]);
}

/**
 * Derives tests for the inner side of `WHERE x IN (subquery)`: only rows of `subquery` that equal some `x` are needed.
 */
export function deriveSubqueryKeyTests(
  subquery: Relation,
  filter: Relation & { kind: 'filter' },
  outerRelations: readonly Relation[],
): DynamicFilterTest[] {
  return listLeadingConjuncts(filter.condition).flatMap((conjunct) =>
    conjunct.kind === 'any' && conjunct.operator === '=' && conjunct.relation === subquery
      ? buildKeyTest(getOutputColumns(subquery)[0]!, conjunct.args[0]!, [filter, ...outerRelations])
      : [],
  );
}

function buildKeyTest(
  column: Expression,
  value: Expression,
  visibleRelations: readonly Relation[],
): DynamicFilterTest[] {
  const target = findCollatedColumn(column);
  if (!target) return [];
  const relation = visibleRelations.find((candidate) => referencesOnly(value, getOutputIds(candidate)));
  const source = relation && findKeySource(target.collation ? unwrapCollationKey(value).operand : value, relation);
  if (!source) return [];
  // A subquery's output column may itself be a collation key, which is visible only after tracing it to its definition.
  const keyValue =
    target.collation && value.kind === 'column' ? unwrapCollationKey(source.value).operand : source.value;
  return [{ kind: 'keys', ...target, source: { ...source, value: keyValue } }];
}
