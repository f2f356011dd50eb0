import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { assertMaySendSteps, hasScope, createMissingScopeError, type Principal } from '#auth';
import { Catalog, type CatalogSnapshot, getVisibleCatalog } from '#catalog';
import { MAX_ISSUES, type ValidationIssue, throwIfInvalid } from '#errors';

import { Settings } from '#runtime';
import {
  type CatalogView,
  getChildSaga,
  getOperation,
  maskValidationIssues,
  type PlannedStep,
  planSagaInSlices,
  type SagaRequest,
  type Step,
} from '../core/index.ts';
import { QueryEngine } from '../worker/executors/query-engine.ts';
import { ParameterSchemaService } from '../worker/parameter-schema/parameter-schema.service.ts';
import type { ParsedRequest } from './parse-request.ts';
import { assertOriginsAllowed } from './origin-check.ts';
import { findAuthor, isSubsaga, SubsagaDefinitionsService } from './subsaga-definitions.service.ts';

export interface ValidatedSaga {
  /** The request, with a copy of each definition that its subsagas name. */
  readonly request: SagaRequest;
  readonly plan: PlannedStep[];
  readonly lockNames?: readonly string[];
  readonly snapshot: CatalogSnapshot;
  /** The signals whose URLs the saga reads, if any. */
  readonly callbackSignals?: readonly string[];
}

interface PlanningCatalog extends CatalogView {
  /** The whole catalog, of which the view may be a part. */
  readonly snapshot: CatalogSnapshot;
}

/** Plans a saga, and checks that it is valid and that its caller may run it. Stores nothing. */
@Injectable()
export class SagaValidationService {
  private readonly viewsBySnapshot = new WeakMap<CatalogSnapshot, PlanningCatalog>();

  constructor(
    private readonly catalog: Catalog,
    private readonly settings: Settings,
    private readonly queryEngine: QueryEngine,
    private readonly subsagaDefinitions: SubsagaDefinitionsService,
    private readonly schemas: ParameterSchemaService,
  ) {}

  async validateSaga(parsedRequest: ParsedRequest, sagaId: string, caller: Principal): Promise<ValidatedSaga> {
    // The scopes are checked first, since the steps of a subsaga's definition need none.
    if (!parsedRequest.definition) {
      assertMaySendSteps(caller);
      assertStepScopes(parsedRequest.request.steps, '', caller);
    }
    const author = parsedRequest.author ?? caller;
    if (parsedRequest.request.steps.some(isSubsaga))
      parsedRequest = await this.subsagaDefinitions.resolveDefinitions(parsedRequest, author);
    const snapshot = parsedRequest.draft?.catalog ?? this.catalog.current;
    try {
      return await planAndValidate(
        this.getCatalogView(snapshot, author),
        parsedRequest,
        sagaId,
        caller,
        this.settings,
        this.schemas,
      );
    } catch (error) {
      // A missing source or table may just have been registered through another node.
      const latestSnapshot = parsedRequest.draft?.catalog ?? (await this.catalog.refresh());
      if (latestSnapshot === snapshot) throw error;
      return planAndValidate(
        this.getCatalogView(latestSnapshot, author),
        parsedRequest,
        sagaId,
        caller,
        this.settings,
        this.schemas,
      );
    }
  }

  private getCatalogView(snapshot: CatalogSnapshot, author: Principal): PlanningCatalog {
    const visible = getVisibleCatalog(snapshot, author);
    return (
      this.viewsBySnapshot.get(visible) ??
      this.viewsBySnapshot.getOrInsert(visible, this.createCatalogView(snapshot, visible))
    );
  }

  private createCatalogView(snapshot: CatalogSnapshot, visible: CatalogSnapshot): PlanningCatalog {
    return {
      snapshot,
      sources: visible.sources,
      tables: visible.tables,
      grants: visible.grants,
      allSources: snapshot.sources,
      queryBinder: this.queryEngine.getBinder(visible),
      getAuthorCatalog: (definition) => this.getCatalogView(snapshot, findAuthor(definition)!),
      findSource: (name) => visible.findSource(name),
      findTable: (name) => visible.findTable(name),
    };
  }
}

const NO_WEBHOOK_SECRET: ValidationIssue = {
  code: 'INVALID_FIELD',
  pointer: '/webhookUrl',
  detail: 'webhookUrl requires KIWI_WEBHOOK_SECRET, which signs webhooks and is not set on this server.',
  hint: 'Set it on every node: "whsec_" and 32 random bytes in base64.',
};

const NO_PUBLIC_URL = {
  code: 'INVALID_REFERENCE',
  detail: 'signalUrls requires KIWI_PUBLIC_URL, which is not set on this server.',
  hint: 'Set it on every node, to the URL at which other services reach Kiwi Fabric.',
} as const;

async function planAndValidate(
  catalog: PlanningCatalog,
  parsedRequest: ParsedRequest,
  sagaId: string,
  caller: Principal,
  { maxSteps, webhookSecret, publicUrl }: Settings,
  schemas: ParameterSchemaService,
): Promise<ValidatedSaga> {
  const { request, issues, malformedStepIndexes, definition, hasOpenParameters } = parsedRequest;
  const usage = { referencedLength: 0 };
  const slices = planSagaInSlices(
    { sagaId, request, malformed: malformedStepIndexes, hasOpenParameters, maxSteps, usage },
    catalog,
  );
  let slice = slices.next();
  for (; !slice.done; slice = slices.next()) await yieldToEventLoop();
  const planning = slice.value;
  if (request.webhookUrl !== undefined && !webhookSecret) planning.issues.push(NO_WEBHOOK_SECRET);
  const { signalUrlUses } = planning;
  if (signalUrlUses && !publicUrl) planning.issues.push({ ...NO_PUBLIC_URL, pointer: signalUrlUses[0]!.pointer });
  for (const { schema, parameters, pointer } of planning.schemaChecks ?? []) {
    if (planning.issues.length >= MAX_ISSUES) break;
    planning.issues.push(...(await schemas.listChildParameterIssues(schema, parameters, pointer)));
  }
  const callerCatalog = getVisibleCatalog(catalog.snapshot, caller);
  assertOriginsAllowed(planning.unregisteredOrigins, parsedRequest, caller, callerCatalog);
  // The steps of a definition are planned against its author's catalog, whose names a hint must not reveal.
  const hasHiddenSources = callerCatalog.sources.length < catalog.snapshot.sources.length;
  const mayRevealNames =
    planning.issues.length > 0 && hasHiddenSources && (definition || request.steps.some(isSubsaga));
  const allIssues = [...issues, ...(mayRevealNames ? planning.issues.map(omitCatalogHint) : planning.issues)];
  throwIfInvalid(maskValidationIssues(allIssues, request, sagaId));
  return {
    request,
    plan: planning.plan,
    lockNames: planning.lockNames,
    snapshot: catalog.snapshot,
    callbackSignals: signalUrlUses?.map(({ name }) => name),
  };
}

function omitCatalogHint(issue: ValidationIssue): ValidationIssue {
  return issue.code === 'UNKNOWN_SOURCE' || issue.code === 'UNKNOWN_TABLE' ? { ...issue, hint: undefined } : issue;
}

function assertStepScopes(steps: readonly Step[], parentPointer: string, caller: Principal): void {
  if (hasScope(caller, 'admin')) return;
  const maySendSql = hasScope(caller, 'rawsql');
  steps.forEach((step, index) => {
    const childSteps = getChildSaga(step)?.steps;
    if (childSteps) assertStepScopes(childSteps, `${parentPointer}/steps/${index}`, caller);
    // A malformed step may have no valid operation.
    const scope = getOperation(step)?.requiredScope;
    if (scope && !hasScope(caller, scope))
      throw createMissingScopeError(caller, scope, `${parentPointer}/steps/${index}/operation`);
    if (maySendSql) return;
    const field = ['actionSql', 'compensationSql'].find((name) => name in step);
    if (field) throw createMissingScopeError(caller, 'rawsql', `${parentPointer}/steps/${index}/${field}`);
  });
}
