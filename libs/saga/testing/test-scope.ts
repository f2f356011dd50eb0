import type { CatalogSnapshot, Source, Table } from '#catalog';
import type { SourceType } from '#connector';
import { appendPointer, suggestClosestName, throwIfInvalid, type ValidationIssue } from '#errors';
import { containsPivot, getOperation, getSignalName, type Stubs, type TestedStep } from '../core/index.ts';

const DATABASE_TYPES: readonly SourceType[] = ['Rdbms', 'NoSql', 'VectorDb'];

/** A source whose contents a test compares. */
export interface ComparedSource {
  readonly source: Source;
  /** The tables that steps write by name. They are compared even if they are not base tables of a database. */
  readonly writtenTables: Table[];
}

export interface TestScope {
  readonly sources: readonly ComparedSource[];
  /** The steps that have an effect outside a test, and whether the comparison covers that effect. */
  readonly effects: { readonly stepId: string; readonly isCompared: boolean }[];
}

/** Returns what a test of `steps` compares. Throws if a step may not run in a test, or cannot be compared. */
export function resolveTestScope(steps: readonly TestedStep[], stubs: Stubs, catalog: CatalogSnapshot): TestScope {
  const issues = listStubIssues(steps, stubs);
  const sources = new Map<Source, ComparedSource>();
  const effects: TestScope['effects'] = [];
  for (const testedStep of steps) {
    const { id, step, plannedStep, isReachable } = testedStep;
    // The pivot fails before its effect in every run.
    if (!isReachable || plannedStep.pivot) continue;
    const hasEffect = plannedStep.compensation !== 'not_needed';
    if (stubs.has(id)) {
      if (hasEffect || plannedStep.childPlan) effects.push({ stepId: id, isCompared: false });
      continue;
    }
    const issue = findStepIssue(testedStep, catalog);
    if (issue) issues.push({ pointer: `/saga${testedStep.pointer}`, ...issue });
    if (issue || plannedStep.source === undefined) continue;
    const source = catalog.findSource(plannedStep.source)!;
    const table = getOperation(step).tableWriteKind && catalog.findTable(plannedStep.table!);
    const isCompared = table !== undefined || isDatabase(source);
    if (hasEffect) effects.push({ stepId: id, isCompared });
    if (isCompared) {
      const { writtenTables } = sources.getOrInsert(source, { source, writtenTables: [] });
      if (table && !writtenTables.includes(table)) writtenTables.push(table);
    }
  }
  throwIfInvalid(issues);
  return { sources: [...sources.values()], effects };
}

function isDatabase({ row }: Source): boolean {
  return DATABASE_TYPES.includes(row.type);
}

function listStubIssues(steps: readonly TestedStep[], stubs: Stubs): ValidationIssue[] {
  const stepsById = new Map(steps.map((step) => [step.id, step]));
  return [...stubs.keys()].flatMap((id): ValidationIssue[] => {
    const plannedStep = stepsById.get(id)?.plannedStep;
    const issue = { code: 'INVALID_FIELD', pointer: appendPointer('/stubs', id) } as const;
    if (!plannedStep) {
      const hint = suggestClosestName(id, [...stepsById.keys()]);
      return [{ ...issue, detail: `"stubs" names "${id}", which is not a step of the saga.`, hint }];
    }
    if (!plannedStep.childPlan || !containsPivot(plannedStep)) return [];
    const hint = `Stub its steps instead, as "${id}/STEP".`;
    return [{ ...issue, detail: `The subsaga "${id}" contains the pivot, so it cannot be stubbed.`, hint }];
  });
}

/** Returns why a step cannot run in a test without a stub. */
function findStepIssue(
  { id, step, plannedStep }: TestedStep,
  catalog: CatalogSnapshot,
): Omit<ValidationIssue, 'pointer'> | undefined {
  const createIssue = (
    reason: string,
    hint = 'Give the step an output in "stubs".',
  ): ReturnType<typeof findStepIssue> => ({
    code: 'TEST_NOT_ALLOWED',
    detail: `Step "${id}" ${reason}.`,
    hint,
  });
  const signalName = getSignalName(step);
  if (signalName !== undefined) return createIssue(`waits for the signal "${signalName}", which a test does not send`);

  const usedSources = [
    plannedStep.source === undefined ? undefined : catalog.findSource(plannedStep.source),
    ...(plannedStep.queriedTables ?? []).map((name) => catalog.findTable(name)?.source),
  ].filter((source) => source !== undefined);
  for (const phase of ['action', 'undo'] as const) {
    const origin = getOperation(step).getOrigin?.(step, phase);
    if (origin === undefined) continue;
    // An absolute URL can have the path of any source at its origin.
    const calledSources = catalog.sources.filter(({ connector }) => connector.service?.origin === origin);
    if (calledSources.length === 0) return createIssue(`calls ${origin}, which is not a registered source`);
    usedSources.push(...calledSources);
  }
  for (const source of usedSources) {
    const { name, config, row, connector } = source;
    if (config.options.allowTests !== true) {
      const hint =
        'A test makes real writes. Set the option on a source with test data, or give the step an output in "stubs".';
      return createIssue(`uses the source "${name}", whose options lack "allowTests": true`, hint);
    }
    if (row.isPaused) return createIssue(`uses the source "${name}", which is paused`, 'Resume the source.');
    if (isDatabase(source) && !connector.listBaseTables && !connector.readAllDocuments)
      return createIssue(`uses the database "${name}", whose contents cannot be compared`);
  }
  return undefined;
}
