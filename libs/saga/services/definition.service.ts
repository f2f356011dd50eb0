import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import {
  assertOwner,
  canSeeTeam,
  canUseDefinition,
  createMissingGrantError,
  DEFAULT_TEAM,
  hasScope,
  listChangedFields,
  type Principal,
  recordAuditEntry,
} from '#auth';
import { FabricError, throwIfInvalid } from '#errors';
import { isJsonObject, type JsonObject } from '#json';
import { databaseClock, Settings } from '#runtime';
import { assertEntityTagMatches, assertNameAvailable, computeEntityTag, validateDto } from '#http/server';
import { DefinitionBodyDto, DefinitionDto } from '../api/dto/definitions.dto.ts';
import { DefinitionRunDto } from '../api/dto/requests.dto.ts';
import { listSensitiveTriggerIdIssues } from '../core/index.ts';
import { DefinitionCache } from '../store/definition-cache.ts';
import { findVisibleDefinition } from '../store/definition-lookup.ts';
import {
  filterVisibleNames,
  listStoredNames,
  MAX_DEFINITION_NAME_LENGTH,
  parseStoredName,
  toStoredName,
} from '../store/definition-names.ts';
import {
  type Definition,
  type DefinitionBody,
  type DefinitionRecord,
  DefinitionRepository,
  toAuthorGrants,
} from '../store/definition.repository.ts';
import { maskWebhook, restoreMaskedSecrets } from '../store/request-secrets.ts';
import { type AppliedSchema, ParameterSchemaService } from '../worker/parameter-schema/parameter-schema.service.ts';
import { getFirstRunTime } from './cron-schedule.ts';
import { describeMissingDefinition } from './missing-definition.ts';
import { type ParsedRequest, isSameJson, parseSagaRequest, type ValidationDraft } from './parse-request.ts';
import { SagaValidationService } from './saga-validation.service.ts';
import { TriggerService } from './trigger.service.ts';

const NAME_PATTERN = new RegExp(`^(?!\\.+$)[\\p{L}\\p{M}\\p{N} _.-]{1,${MAX_DEFINITION_NAME_LENGTH}}$`, 'u');
/**
 * The fields that only a response has. They are ignored in a request, so that a definition can be read, edited and
 * saved again.
 */
const RESPONSE_ONLY_FIELDS = [
  'name',
  'ownerTeam',
  'version',
  'etag',
  'createdAt',
  'createdBy',
  'nextRunAt',
  'lastError',
];

/** Changes a definition in the transaction of `manager`, which must hold the lock on definitions. */
export type DefinitionEdit = (manager: EntityManager) => Promise<boolean>;

interface SaveOptions {
  /** The `If-Match` header, which must match the latest version. */
  readonly ifMatch?: string;
  /** The version whose secrets replace the masks in the input. The latest version if absent. */
  readonly fromVersion?: number;
}

/** Manages saga definitions, which are named, versioned lists of steps. */
@Injectable()
export class DefinitionService {
  constructor(
    private readonly repository: DefinitionRepository,
    private readonly cache: DefinitionCache,
    private readonly validator: SagaValidationService,
    private readonly schemas: ParameterSchemaService,
    private readonly triggers: TriggerService,
    private readonly settings: Settings,
  ) {}

  /** Adds a version, unless `input` equals the latest version. Returns whether `name` is new. */
  async saveDefinition(name: string, input: unknown, caller: Principal, options?: SaveOptions): Promise<boolean> {
    return this.repository.runExclusively(await this.prepareSave(name, input, caller, undefined, options));
  }

  /** Validates `input`, and returns the edit of `saveDefinition`. */
  async prepareSave(
    name: string,
    input: unknown,
    caller: Principal,
    draft?: ValidationDraft,
    { ifMatch, fromVersion }: SaveOptions = {},
  ): Promise<DefinitionEdit> {
    if (!NAME_PATTERN.test(name)) {
      throw new FabricError(
        'INVALID_FIELD',
        `A definition's name must have 1 to ${MAX_DEFINITION_NAME_LENGTH} letters, digits, spaces, "_", "." and "-".`,
      );
    }
    if (!canUseDefinition(caller, name))
      throw createMissingGrantError(caller, `has no pattern in "definitions" that matches "${name}"`);
    const storedName = toStoredName(name, caller.ownerTeam);
    if (isJsonObject(input)) for (const field of RESPONSE_ONLY_FIELDS) delete input[field];
    const parsedRequest = parseSagaRequest(input, this.settings.maxSteps, DefinitionBodyDto);
    // Masked secrets are restored before planning, since a masked header may hold a reference.
    const body = restoreMaskedSecrets(
      parsedRequest.request as DefinitionBody,
      (await this.repository.findDecrypted(storedName, fromVersion))?.body,
    );
    const { schedule, trigger } = body;
    if (body.team !== undefined && caller.ownerTeam !== undefined) {
      throw new FabricError(
        'MISSING_GRANT',
        `Only a shared definition can set "team". This one belongs to the team "${caller.ownerTeam}".`,
        { pointer: '/team', hint: 'Omit "team". Its runs belong to that team.' },
      );
    }
    // A scheduled run has no caller to supply parameters, so the schedule's parameters are validated now.
    const { parameters, issues } = await this.checkParameterSchema(body);
    const triggerIssues = trigger ? await this.triggers.listIssues(trigger, caller, draft?.catalog) : [];
    const { request } = await this.validator.validateSaga(
      {
        ...parsedRequest,
        request: { ...body, parameters },
        issues: [...parsedRequest.issues, ...triggerIssues, ...issues],
        savedDefinitionName: name,
        draft,
        hasOpenParameters: !schedule || issues.length > 0,
      },
      name,
      caller,
    );
    if (trigger?.sagaId !== undefined) throwIfInvalid(listSensitiveTriggerIdIssues(trigger.sagaId, request));
    const nextRunAt = schedule && getFirstRunTime(schedule, new Date(databaseClock.now()));

    return async (manager) => {
      if (ifMatch !== undefined) {
        const record = await this.repository.findMasked(storedName, undefined, manager);
        assertEntityTagMatches(ifMatch, record && computeDefinitionTag(record), `saga definition "${name}"`);
      }
      const latestDefinition = await this.repository.findDecrypted(storedName, undefined, manager);
      if (!latestDefinition) assertValidNewName(name, await this.repository.listNames(manager), caller);
      const hasSameGrants =
        latestDefinition && (await isSameJson([toAuthorGrants(latestDefinition.author)], [toAuthorGrants(caller)]));
      if (hasSameGrants && (await isSameJson(latestDefinition.body, body))) return false;
      const version = (latestDefinition?.version ?? 0) + 1;
      await this.repository.insertVersion(manager, storedName, { version, body, author: caller });
      await recordAuditEntry(manager, caller, {
        action: latestDefinition ? 'definition_updated' : 'definition_created',
        target: name,
        changedFields: latestDefinition && [
          ...listChangedFields(latestDefinition.body, body),
          ...(hasSameGrants ? [] : ['grants']),
        ],
        details: { version, team: caller.ownerTeam },
      });
      // `nextRunAt` changes only with the schedule, so that editing the steps does not skip a run that is due.
      const previousSchedule = latestDefinition?.body.schedule;
      if (!hasSameRunTimes(previousSchedule, schedule))
        await this.repository.setNextRun(manager, storedName, schedule?.paused ? undefined : nextRunAt);
      await this.triggers.replaceTrigger(manager, storedName, trigger);
      return !latestDefinition;
    };
  }

  /** Returns the latest version of each definition. */
  async listDefinitions(caller: Principal): Promise<DefinitionDto[]> {
    const records = await this.triggers.addTriggerErrors(await this.repository.listLatest());
    const visibleNames = new Set(
      filterVisibleNames(
        records.map(({ name }) => name),
        caller,
      ),
    );
    return records
      .filter(({ name }) => visibleNames.has(name))
      .map((record) => toDefinitionDto(record, caller))
      .sort((left, right) => (left.name < right.name ? -1 : 1));
  }

  async getDefinition(name: string, caller: Principal, version?: number): Promise<DefinitionDto> {
    const storedName = await this.findStoredName(name, caller);
    const definition = storedName && (await this.repository.findMasked(storedName, version));
    if (definition) return toDefinitionDto((await this.triggers.addTriggerErrors([definition]))[0]!, caller);
    const { detail, hint } = await this.describeMissingDefinition(caller, name, version);
    throw new FabricError('NOT_FOUND', detail, { hint });
  }

  async deleteDefinition(name: string, caller: Principal): Promise<void> {
    if (await this.repository.runExclusively(this.prepareDelete(name, caller))) return;
    const { detail, hint } = await this.describeMissingDefinition(caller, name);
    throw new FabricError('NOT_FOUND', detail, { hint });
  }

  /** Returns the edit that deletes the definition `name`, and resolves to whether it existed. */
  prepareDelete(name: string, caller: Principal): DefinitionEdit {
    return async (manager) => {
      const storedName = await this.findStoredName(name, caller, manager);
      if (storedName === undefined) return false;
      const { ownerTeam } = parseStoredName(storedName);
      assertOwner(caller, ownerTeam, `saga definition "${name}"`);
      await this.repository.deleteDefinition(manager, storedName);
      await recordAuditEntry(manager, caller, {
        action: 'definition_deleted',
        target: name,
        details: ownerTeam === undefined ? undefined : { team: ownerTeam },
      });
      return true;
    };
  }

  /** Parses a submission that has `definition` instead of `steps`. `loadedDefinition` saves looking it up. */
  async parseDefinitionRun(
    input: JsonObject,
    caller: Principal,
    loadedDefinition?: Definition,
  ): Promise<ParsedRequest> {
    const { parameters, ...submitted } = validateDto(DefinitionRunDto, input);
    const { definition: name, version: requestedVersion, ...settings } = submitted;
    const stored = loadedDefinition ?? (await findVisibleDefinition(this.cache, caller, name, requestedVersion));
    const {
      description: _description,
      schedule: _schedule,
      trigger: _trigger,
      team: _team,
      parameterSchema,
      ...defaults
    } = stored?.body ?? { steps: [] };
    // A caller must not be able to remove the locks that the definition's steps rely on.
    const locks = defaults.locks && settings.locks ? { locks: [...defaults.locks, ...settings.locks] } : undefined;
    const parsed: ParsedRequest = {
      request: { name, ...defaults, ...settings, ...locks, ...mergeDataProtection(defaults, settings), parameters },
      definition: { name, version: stored?.version ?? 0, submitted: maskWebhook(submitted) },
      author: stored?.author,
      issues: stored
        ? []
        : [
            {
              code: 'UNKNOWN_DEFINITION',
              pointer: '/definition',
              ...(await this.describeMissingDefinition(caller, name, requestedVersion)),
            },
          ],
    };
    return parameterSchema ? this.applyParameterSchema(parsed, parameterSchema) : parsed;
  }

  /** Returns a definition's run with the defaults and the issues that `schema` gives its parameters. */
  private async applyParameterSchema(parsed: ParsedRequest, schema: JsonObject): Promise<ParsedRequest> {
    const { request, definition } = parsed;
    const { parameters, issues } = await this.schemas.applySchema(schema, request.parameters, '/parameters');
    // Planning would report a missing parameter again for each step that reads it.
    if (issues.length > 0) return { ...parsed, issues, hasOpenParameters: true };
    if (parameters === request.parameters) return parsed;
    // A duplicate submission is recognized by what was sent, since a later version may have other defaults.
    const submitted = { ...definition!.submitted, parameters: request.parameters ?? null };
    return { ...parsed, request: { ...request, parameters }, definition: { ...definition!, submitted } };
  }

  /** Validates the `parameterSchema` of `body`, if it has one, and applies it to the parameters of the schedule. */
  private async checkParameterSchema({ parameterSchema, schedule }: DefinitionBody): Promise<AppliedSchema> {
    const parameters = schedule?.parameters;
    if (!parameterSchema) return { parameters, issues: [] };
    const issues = await this.schemas.listSchemaIssues(parameterSchema, '/parameterSchema');
    return schedule && issues.length === 0
      ? this.schemas.applySchema(parameterSchema, parameters, '/schedule/parameters')
      : { parameters, issues };
  }

  /** Returns the stored name of the definition that `name` refers to for `caller`, if there is one. */
  private async findStoredName(name: string, caller: Principal, manager?: EntityManager): Promise<string | undefined> {
    for (const storedName of listStoredNames(name, caller))
      if (await this.repository.hasDefinition(storedName, manager)) return storedName;
    return undefined;
  }

  private async describeMissingDefinition(
    caller: Principal,
    name: string,
    version?: number,
  ): Promise<{ detail: string; hint?: string }> {
    return describeMissingDefinition(await this.repository.listNames(), caller, name, version);
  }
}

type DataProtection = Pick<DefinitionBody, 'sensitive' | 'retentionDays'>;

/** Returns the settings that both have, combined so that a run cannot weaken those of its definition. */
function mergeDataProtection(definition: DataProtection, run: DataProtection): DataProtection {
  return {
    ...(definition.sensitive &&
      run.sensitive && { sensitive: [...new Set([...run.sensitive, ...definition.sensitive])] }),
    ...(definition.retentionDays &&
      run.retentionDays && { retentionDays: Math.min(definition.retentionDays, run.retentionDays) }),
  };
}

function hasSameRunTimes(first: DefinitionBody['schedule'], second: DefinitionBody['schedule']): boolean {
  return first?.cron === second?.cron && first?.timeZone === second?.timeZone && !first?.paused === !second?.paused;
}

/** `createdAt` distinguishes the versions of a definition that was deleted and created again. */
function computeDefinitionTag({ version, createdAt }: Pick<DefinitionRecord, 'version' | 'createdAt'>): string {
  return computeEntityTag(version, createdAt.getTime());
}

function toDefinitionDto(
  { name: storedName, version, body, createdAt, createdBy, nextRunAt, lastError }: DefinitionRecord,
  caller: Principal,
): DefinitionDto {
  const { name, ownerTeam } = parseStoredName(storedName);
  const { steps, team, sensitive, ...settings } = body;
  const canSeeRuns = hasScope(caller, 'admin') || canSeeTeam(caller, ownerTeam ?? team ?? DEFAULT_TEAM);
  return {
    name,
    ownerTeam,
    team: canSeeRuns ? team : undefined,
    version,
    etag: computeDefinitionTag({ version, createdAt }),
    ...settings,
    sensitive: sensitive && [...sensitive],
    steps: [...steps],
    createdAt: createdAt.toISOString(),
    createdBy,
    nextRunAt: nextRunAt?.toISOString(),
    lastError: canSeeRuns ? lastError : undefined,
  };
}

/** A stored definition whose name breaks these rules can still get new versions. */
function assertValidNewName(name: string, storedNames: readonly string[], caller: Principal): void {
  if (name !== name.trim())
    throw new FabricError('INVALID_FIELD', "A definition's name cannot start or end with a space.");
  if (storedNames.includes(name)) assertOwner(caller, undefined, `saga definition "${name}"`);
  assertNameAvailable(
    'saga definition',
    name,
    filterVisibleNames(storedNames, caller).map((storedName) => parseStoredName(storedName).name),
  );
}
