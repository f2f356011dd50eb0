import { Settings } from './settings.ts';

it('has defaults, and treats an empty variable as unset', () => {
  expect(new Settings({ PORT: '', DATABASE_URL: '' })).toMatchObject({
    port: 8080,
    host: '127.0.0.1',
    role: 'all',
    databaseUrl: undefined,
  });
});

it('reports every invalid setting and its expected form, without the value', () => {
  const createSettings = () =>
    new Settings({ PORT: '80a', KIWI_SECRET_KEY: 'short', KIWI_ROLE: 'boss', REDIS_URL: 'localhost' });

  expect(createSettings).toThrow(
    [
      'PORT takes an integer from 0 to 65535.',
      'REDIS_URL takes a redis:// or rediss:// URL.',
      'KIWI_SECRET_KEY takes text of 32 characters or more.',
      'KIWI_ROLE takes one of all, api, worker.',
    ].join('\n'),
  );
});

it('rejects a role other than all with the embedded database', () => {
  expect(() => new Settings({ KIWI_ROLE: 'worker' })).toThrow('needs DATABASE_URL');
});
