import { hash, randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { LRUCache } from 'lru-cache';
import { ArrayContains, type EntityManager, IsNull, type Repository } from 'typeorm';
import { NIL, v7 as uuid, validate as isUuid } from 'uuid';
import { FabricError, getErrorMessage } from '#errors';
import { assertEntityTagMatches, computeEntityTag } from '#http/server';
import { databaseClock, Logger, Settings } from '#runtime';
import { ApiKeyEntity } from './api-key.entity.ts';
import { type AuditedChange, listChangedFields, recordAuditEntry } from './audit/audit-log.ts';
import { applyKeyChange, DEFAULT_KEY_SETTINGS, type KeyChange, type KeySettings } from './key-grants.ts';
import type { CreatedKeyDto, KeyDto, NewKeyDto } from './keys.dto.ts';
import { toPrincipal } from './policy.ts';
import type { Principal } from './scopes.ts';

const ADMIN_PRINCIPAL = { name: 'admin', scopes: ['admin' as const], areas: [] };
/** Bounds how long another node can still accept a revoked key, or apply its earlier grants. */
const CACHE_TTL_MS = 1000;
const LAST_USE_INTERVAL_MS = 60_000;
/** `kiwi_` and 28 of the key's 256 random bits. */
const PREFIX_LENGTH = 12;

interface CachedKey {
  readonly principal: Principal;
  readonly expiryTime: number;
}

@Injectable()
export class ApiKeyService {
  private readonly configuredKeyHash?: string;
  private readonly keysByHash = new LRUCache<string, CachedKey, string>({
    max: 10_000,
    ttl: CACHE_TTL_MS,
    // A lookup that is in flight when `revoke` clears the cache still resolves for its request.
    ignoreFetchAbort: true,
    fetchMethod: (keyHash, _staleValue, { context: prefix }) => this.loadKey(keyHash, prefix),
  });

  constructor(
    @InjectRepository(ApiKeyEntity) private readonly repository: Repository<ApiKeyEntity>,
    private readonly logger: Logger,
    { apiKey }: Settings,
  ) {
    this.configuredKeyHash = apiKey && hash('sha256', apiKey);
  }

  async findPrincipal(key: string): Promise<Principal | undefined> {
    const keyHash = hash('sha256', key);
    if (keyHash === this.configuredKeyHash) return ADMIN_PRINCIPAL;
    const cachedKey =
      this.keysByHash.get(keyHash) ?? (await this.keysByHash.fetch(keyHash, { context: key.slice(0, PREFIX_LENGTH) }));
    return cachedKey && databaseClock.now() < cachedKey.expiryTime ? cachedKey.principal : undefined;
  }

  async create(body: NewKeyDto, caller: Principal): Promise<CreatedKeyDto> {
    const { key, row } = generateApiKey(uuid(), body);
    await this.repository.manager.transaction(async (manager) => {
      await manager.insert(ApiKeyEntity, row);
      await recordAuditEntry(manager, caller, describeCreatedKey(row));
    });
    return { ...toKeyDto(row), key };
  }

  /**
   * Creates and returns the admin key if the database never had one. The id is fixed, so only one node's insert
   * succeeds.
   */
  async createFirstAdmin(): Promise<string | undefined> {
    if (this.configuredKeyHash) return undefined;
    const { key, row } = generateApiKey(NIL, ADMIN_PRINCIPAL);
    return this.repository.manager.transaction(async (manager) => {
      await manager.createQueryBuilder().insert().into(ApiKeyEntity).values(row).orIgnore().execute();
      if (!(await manager.existsBy(ApiKeyEntity, { hash: row.hash }))) return undefined;
      await recordAuditEntry(manager, { name: 'server' }, describeCreatedKey(row));
      return key;
    });
  }

  async list(): Promise<KeyDto[]> {
    return (await this.repository.find({ where: { revokedAt: IsNull() }, order: { id: 'ASC' } })).map(toKeyDto);
  }

  async update(id: string, change: KeyChange, caller: Principal, ifMatch?: string): Promise<KeyDto> {
    const row = await this.repository.manager.transaction(async (manager) => {
      const before = await lockKey(manager, id);
      assertEntityTagMatches(ifMatch, computeKeyTag(before), `key "${before.name}"`);
      const settings = applyKeyChange(before, change);
      const after = { ...before, ...settings };
      await manager.update(ApiKeyEntity, { id }, settings);
      const changedFields = listChangedFields(before, after);
      if (changedFields.includes('scopes') || changedFields.includes('expiresAt'))
        await this.assertAdminRemains(manager, before);
      await recordAuditEntry(manager, caller, {
        action: 'key_updated',
        target: before.id,
        details: { name: after.name },
        changedFields,
      });
      return after;
    });
    this.keysByHash.clear();
    return toKeyDto(row);
  }

  async revoke(id: string, caller: Principal): Promise<void> {
    await this.repository.manager.transaction(async (manager) => {
      const row = await lockKey(manager, id);
      await manager.update(ApiKeyEntity, { id }, { revokedAt: new Date() });
      await this.assertAdminRemains(manager, row);
      await recordAuditEntry(manager, caller, { action: 'key_revoked', target: row.id, details: { name: row.name } });
    });
    this.keysByHash.clear();
  }

  private async loadKey(keyHash: string, prefix: string): Promise<CachedKey | undefined> {
    const row = await this.repository.findOneBy({ hash: keyHash, revokedAt: IsNull() });
    if (!row) return undefined;
    const now = databaseClock.now();
    const expiryTime = row.expiresAt?.getTime() ?? Infinity;
    if (now < expiryTime && now - (row.lastUsedAt?.getTime() ?? 0) >= LAST_USE_INTERVAL_MS) {
      // The request neither waits for this write nor fails with it.
      this.repository
        .update({ id: row.id }, { lastUsedAt: new Date(now), prefix })
        .catch((error: unknown) => this.logger.debug(`Recording the use of a key failed: ${getErrorMessage(error)}`));
    }
    return { principal: toPrincipal(row), expiryTime };
  }

  /** Throws if the change that `manager` has made to the key `before` could leave the installation without an admin. */
  private async assertAdminRemains(manager: EntityManager, before: ApiKeyEntity): Promise<void> {
    if (this.configuredKeyHash || !before.scopes.includes('admin')) return;
    if (
      await manager.existsBy(ApiKeyEntity, {
        scopes: ArrayContains(['admin']),
        expiresAt: IsNull(),
        revokedAt: IsNull(),
      })
    )
      return;
    throw new FabricError(
      'LAST_ADMIN_KEY',
      `This change of the key "${before.name}" would leave no admin key without "expiresAt".`,
      {
        hint: 'Create another admin key first, or set KIWI_API_KEY.',
      },
    );
  }
}

/** Locks the whole table, so that two admin keys cannot be revoked concurrently, each relying on the other. */
async function lockKey(manager: EntityManager, id: string): Promise<ApiKeyEntity> {
  await manager.query('LOCK TABLE kiwi_api_keys IN SHARE ROW EXCLUSIVE MODE');
  const row = isUuid(id) && (await manager.findOneBy(ApiKeyEntity, { id, revokedAt: IsNull() }));
  if (row) return row;
  throw new FabricError('NOT_FOUND', `No key has the id "${id}".`, { hint: 'GET /api/keys lists them.' });
}

function generateApiKey(id: string, request: NewKeyDto): { key: string; row: ApiKeyEntity } {
  const key = `kiwi_${randomBytes(32).toString('hex')}`;
  return {
    key,
    row: {
      id,
      ...applyKeyChange(DEFAULT_KEY_SETTINGS, request),
      hash: hash('sha256', key),
      prefix: key.slice(0, PREFIX_LENGTH),
      createdAt: new Date(),
      lastUsedAt: null,
      revokedAt: null,
    },
  };
}

function describeCreatedKey({ id, name, scopes }: ApiKeyEntity): AuditedChange {
  return { action: 'key_created', target: id, details: { name, scopes: scopes.join() } };
}

function toKeyDto({ hash: _hash, revokedAt: _revokedAt, ...fields }: ApiKeyEntity): KeyDto {
  return { ...fields, etag: computeKeyTag(fields) };
}

/** Covers only the settings, so that using the key does not change it. */
function computeKeyTag(key: KeySettings): string {
  return computeEntityTag(JSON.stringify(key, Object.keys(DEFAULT_KEY_SETTINGS)));
}
