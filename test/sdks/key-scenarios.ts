import type { ScenarioContext } from './scenario-context.ts';

/** Defines the tests of API keys that each of the four SDKs must pass. */
export function defineKeyScenarios(getContext: () => ScenarioContext) {
  it('creates a key with a team and grants, then updates, lists and revokes it', async () => {
    const { sdk, namePrefix } = getContext();
    const caller = {
      name: `${namePrefix} billing`,
      scopes: ['query'],
      areas: [],
      team: 'billing',
      sources: ['shop'],
      definitions: ['invoice-*'],
      inlineSteps: false,
    };
    const expiresAt = '2099-01-31T09:00:00Z';

    const { key, ...createdKey } = await sdk.call('keys.create', { ...caller, expiresAt });
    expect(createdKey).toMatchObject({ ...caller, prefix: key.slice(0, 12), lastUsedAt: null });
    expect(new Date(createdKey.expiresAt)).toEqual(new Date(expiresAt));

    const changes = { team: 'finance', sources: null };
    const updatedKey = await sdk.call('keys.update', createdKey.id, changes);
    expect(updatedKey).toEqual({ ...createdKey, ...changes, etag: expect.any(String) });
    const staleError = await sdk.callExpectingError(
      'keys.updateIfMatch',
      createdKey.id,
      { team: 'stale' },
      { ifMatch: createdKey.etag },
    );
    expect(staleError.code).toBe('PRECONDITION_FAILED');
    expect(await sdk.call('keys.list')).toContainEqual(updatedKey);
    expect(await sdk.with({ key }).call('me')).toEqual({ ...caller, ...changes });

    await sdk.call('keys.revoke', createdKey.id);
    expect(await sdk.with({ key }).callExpectingError('me')).toMatchObject({ kind: 'Authentication', status: 401 });
  });
}
