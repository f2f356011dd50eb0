import { Injectable } from '@nestjs/common';
import { DataSource, type EntityManager, LessThanOrEqual } from 'typeorm';
import type { Principal } from '#auth';
import { type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import { databaseClock, SecretCipher } from '#runtime';

import type { SagaRequest } from '../core/index.ts';
import { DefinitionEntity, ScheduleEntity } from './definition-entities.ts';
import { parseStoredName } from './definition-names.ts';
import { decryptSecrets, encryptSecrets } from './request-secrets.ts';
import { TriggerRepository } from './trigger.repository.ts';

export interface Trigger {
  readonly dataSource: string;
  readonly queue: string;
  readonly sagaId?: Json;
  readonly paused?: boolean;
}

export interface DefinitionBody extends SagaRequest {
  readonly description?: string;
  readonly team?: string;
  readonly parameterSchema?: JsonObject;
  readonly schedule?: {
    readonly cron: string;
    readonly timeZone?: string;
    readonly parameters?: JsonObject;
    readonly paused?: boolean;
    readonly overlap?: 'allow' | 'skip';
  };
  readonly trigger?: Trigger;
}

export interface Definition {
  readonly version: number;
  readonly body: DefinitionBody;
  /** The grants with which its steps run. */
  readonly author: Principal;
}

/** A version of a definition with its secrets masked, and the state of the definition's schedule. */
export interface DefinitionRecord extends Omit<Definition, 'author'> {
  /** The stored name. */
  readonly name: string;
  readonly createdAt: Date;
  readonly createdBy: string;
  readonly nextRunAt?: Date;
  readonly lastError?: string;
}

/** Stores every version of each saga definition, and the state of its schedule. Each `name` is a stored name. */
@Injectable()
export class DefinitionRepository {
  constructor(
    private readonly database: DataSource,
    private readonly cipher: SecretCipher,
    private readonly triggers: TriggerRepository,
  ) {}

  /** Returns a definition with its secrets decrypted: the latest version, unless `version` is set. */
  async findDecrypted(
    name: string,
    version?: number,
    manager = this.database.manager,
  ): Promise<Definition | undefined> {
    const row = await findRow(manager, name, version);
    return row && this.decryptRow(row);
  }

  /** Returns the latest version of each definition, with its secrets decrypted, by name. */
  async listLatestDecrypted(manager: EntityManager): Promise<Map<string, Definition>> {
    return new Map((await listLatestRows(manager)).map((row) => [row.name, this.decryptRow(row)]));
  }

  hasDefinition(name: string, manager = this.database.manager): Promise<boolean> {
    return manager.existsBy(DefinitionEntity, { name });
  }

  async findMasked(
    name: string,
    version?: number,
    manager = this.database.manager,
  ): Promise<DefinitionRecord | undefined> {
    const row = await findRow(manager, name, version);
    return row && toRecord(row, await manager.findOneBy(ScheduleEntity, { name }));
  }

  /** Returns the latest version of each definition, sorted by name. */
  async listLatest(): Promise<DefinitionRecord[]> {
    const { manager } = this.database;
    const rows = await listLatestRows(manager);
    const schedules = new Map((await manager.find(ScheduleEntity)).map((schedule) => [schedule.name, schedule]));
    return rows.map((row) => toRecord(row, schedules.get(row.name)));
  }

  async listNames(manager = this.database.manager): Promise<string[]> {
    const rows = await manager.query<{ name: string }[]>(
      'SELECT DISTINCT name FROM kiwi_saga_definitions ORDER BY name',
    );
    return rows.map(({ name }) => name);
  }

  /**
   * Runs `callback` in a transaction that locks out other changes to definitions, so that version numbers are
   * consecutive.
   */
  runExclusively<Result>(callback: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.transaction(async (manager) => {
      await this.lockDefinitions(manager);
      return callback(manager);
    });
  }

  async lockDefinitions(manager: EntityManager): Promise<void> {
    await manager.query('LOCK TABLE kiwi_saga_definitions IN SHARE ROW EXCLUSIVE MODE');
  }

  async insertVersion(manager: EntityManager, name: string, { version, body, author }: Definition): Promise<void> {
    const { maskedRequest, encryptedSecrets } = encryptSecrets(body, this.cipher);
    const storedColumns = { body: stringifyJson(maskedRequest), encryptedSecrets: encryptedSecrets ?? null };
    await manager.insert(DefinitionEntity, {
      name,
      version,
      createdAt: new Date(databaseClock.now()),
      createdBy: author.name,
      authorGrants: toAuthorGrants(author),
      ...storedColumns,
    });
  }

  /** Sets the time of the next scheduled run. An undefined `nextRunAt` deletes the schedule. */
  async setNextRun(manager: EntityManager, name: string, nextRunAt: Date | undefined): Promise<void> {
    if (nextRunAt) await manager.upsert(ScheduleEntity, { name, nextRunAt, lastError: null }, ['name']);
    else await manager.delete(ScheduleEntity, { name });
  }

  /** Deletes all versions, the schedule and the trigger. */
  async deleteDefinition(manager: EntityManager, name: string): Promise<void> {
    await this.setNextRun(manager, name, undefined);
    await this.triggers.deleteTrigger(manager, name);
    await manager.delete(DefinitionEntity, { name });
  }

  listDueSchedules(now: Date): Promise<ScheduleEntity[]> {
    return this.database.manager.findBy(ScheduleEntity, { nextRunAt: LessThanOrEqual(now) });
  }

  /**
   * Records a scheduled run, and its `error` if it started no saga. Does nothing if `nextRunAt` has changed since the
   * schedule was read.
   */
  async advanceSchedule(
    { name, nextRunAt: expectedRunAt }: ScheduleEntity,
    nextRunAt: Date | null,
    error?: string,
  ): Promise<void> {
    const lastError = error === undefined ? null : JSON.stringify(error);
    await this.database.manager.update(ScheduleEntity, { name, nextRunAt: expectedRunAt! }, { nextRunAt, lastError });
  }

  private decryptRow(row: DefinitionEntity): Definition {
    const body = decryptSecrets(parseBody(row), row.encryptedSecrets ?? undefined, this.cipher);
    return { version: row.version, author: toAuthor(row), body };
  }
}

function listLatestRows(manager: EntityManager): Promise<DefinitionEntity[]> {
  return manager
    .createQueryBuilder(DefinitionEntity, 'definition')
    .distinctOn(['definition.name'])
    .orderBy({ 'definition.name': 'ASC', 'definition.version': 'DESC' })
    .getMany();
}

async function findRow(manager: EntityManager, name: string, version?: number): Promise<DefinitionEntity | undefined> {
  const where = version === undefined ? { name } : { name, version };
  return (await manager.findOne(DefinitionEntity, { where, order: { version: 'DESC' } })) ?? undefined;
}

/** Returns what a definition stores of its author, which is nothing for a shared definition. */
export function toAuthorGrants({
  ownerTeam,
  scopes,
  sources,
  definitions,
}: Principal): DefinitionEntity['authorGrants'] {
  return ownerTeam === undefined ? null : { scopes, sources, definitions };
}

function toAuthor({ name, createdBy, authorGrants }: DefinitionEntity): Principal {
  const { ownerTeam } = parseStoredName(name);
  return { name: createdBy, areas: [], team: ownerTeam, ownerTeam, ...(authorGrants ?? { scopes: ['admin'] }) };
}

function parseBody(row: DefinitionEntity): DefinitionBody {
  return parseJson(row.body) as unknown as DefinitionBody;
}

function toRecord(row: DefinitionEntity, schedule?: ScheduleEntity | null): DefinitionRecord {
  const { name, version, createdAt, createdBy } = row;
  const body = parseBody(row);
  const lastError = schedule?.lastError ? (JSON.parse(schedule.lastError) as string) : undefined;
  return { name, version, body, createdAt, createdBy, nextRunAt: schedule?.nextRunAt ?? undefined, lastError };
}
