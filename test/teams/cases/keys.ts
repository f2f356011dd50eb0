import { waitUntil } from '../../support/wait-until.ts';
import { stack, WAIT_STEP } from '../environment.ts';

const createKey = (fields: object) => stack.api.requestOk('POST', '/api/keys', { name: 'key', ...fields });
const getListedKey = async (id: string) =>
  (await stack.api.get('/api/keys')).body.keys.find((key: any) => key.id === id);

describe('keys', () => {
  it('puts each new key into a team of its own, unless it has admin or operate', async () => {
    const [first, second] = [await createKey({ scopes: ['saga'] }), await createKey({ scopes: ['saga'] })];
    const operator = await createKey({ scopes: ['saga', 'operate'] });
    const sagaId = await stack.api.withKey(first.key).submit({ steps: [WAIT_STEP] });
    const getStatus = async ({ key }: { key: string }) =>
      (await stack.api.withKey(key).get(`/api/sagas/${sagaId}`)).status;

    expect([await getStatus(first), await getStatus(second), await getStatus(operator)]).toEqual([200, 404, 200]);
    await stack.api.requestOk('PUT', `/api/keys/${second.id}`, { team: first.team });
    await stack.api.requestOk('PUT', `/api/keys/${operator.id}`, { scopes: ['saga'] });
    expect([await getStatus(second), await getStatus(operator)]).toEqual([200, 404]);
  });

  it('lists the prefix and the last use, and accepts a listed key as a change', async () => {
    const { id, key } = await createKey({ scopes: ['saga'], team: 'listed', definitions: ['a*'] });
    const listedKey = await getListedKey(id);
    expect(listedKey).toMatchObject({ prefix: key.slice(0, 12), lastUsedAt: null, team: 'listed', sources: null });

    expect(await stack.api.requestOk('PUT', `/api/keys/${id}`, { ...listedKey, name: 'renamed' })).toEqual({
      ...listedKey,
      name: 'renamed',
      etag: expect.any(String),
    });
    await stack.api.withKey(key).requestOk('GET', '/api/me');

    await waitUntil(async () => expect((await getListedKey(id)).lastUsedAt).toMatch(/^\d{4}-/));
    expect((await stack.api.get('/api/audit?action=key_updated')).body.entries[0]).toMatchObject({
      target: id,
      changedFields: ['name'],
    });
  });

  it('rejects a key after its expiresAt', async () => {
    const { id, key } = await createKey({ scopes: ['saga'], expiresAt: '2999-01-01' });
    const statuses = [(await stack.api.withKey(key).get('/api/me')).status];

    for (const expiresAt of ['2020-01-01T00:00:00+02:00', null]) {
      await stack.api.requestOk('PUT', `/api/keys/${id}`, { expiresAt });
      statuses.push((await stack.api.withKey(key).get('/api/me')).status);
    }

    expect(statuses).toEqual([200, 401, 200]);
  });

  it.each([
    [{ team: 'a/b' }, '/team'],
    [{ sources: 'shop' }, '/sources'],
    [{ expiresAt: '2030-02-30' }, '/expiresAt'],
    [{ expiresAt: '2030-01-01T10:00' }, '/expiresAt'],
    [{ scopes: [] }, '/scopes'],
    [{ scopes: ['admin'], inlineSteps: false }, '/inlineSteps'],
  ])('rejects the change %j', async (change, pointer) => {
    const { id } = await createKey({ scopes: ['saga'] });

    expect((await stack.api.put(`/api/keys/${id}`, change)).body).toMatchObject({ status: 422, errors: [{ pointer }] });
  });

  // This case restarts the server without KIWI_API_KEY, so it is the last.
  it('keeps the last admin key unless KIWI_API_KEY is set', async () => {
    await stack.api.requestOk('DELETE', `/api/keys/${(await createKey({ scopes: ['admin'] })).id}`);
    const { id, key } = await createKey({ scopes: ['admin'] });
    await createKey({ scopes: ['admin'], expiresAt: '2999-01-01' });
    await stack.fabric.stop();
    await stack.fabric.start({ KIWI_API_KEY: undefined });
    const admin = stack.api.withKey(key);
    // A start without KIWI_API_KEY creates the first admin key, whose id is fixed.
    await admin.requestOk('DELETE', '/api/keys/00000000-0000-0000-0000-000000000000');

    const responses = [
      await admin.delete(`/api/keys/${id}`),
      await admin.put(`/api/keys/${id}`, { scopes: ['saga'] }),
      await admin.put(`/api/keys/${id}`, { expiresAt: '2999-01-01' }),
    ];

    expect(responses.map(({ body }) => [body.status, body.code])).toEqual(
      Array.from({ length: 3 }, () => [409, 'LAST_ADMIN_KEY']),
    );
    expect((await admin.get('/api/me')).body.scopes).toEqual(['admin']);
  });
});
