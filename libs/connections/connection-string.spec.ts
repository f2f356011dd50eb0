import { parseConnectionString } from './connection-string.ts';

const parseTemplate = (connectionStringTemplate, fields = {}) =>
  parseConnectionString({ name: 'shop', connectionStringTemplate, options: {}, ...fields });

it.each([
  ['db://u:s3cret@h/d', 's3cret', 'db://u:********@h/d'],
  ['db://u:s3c@r:et#@h:1/d?sslmode=require', 's3c@r:et#', 'db://u:********@h:1/d?sslmode=require'],
  ['db://u:s3c%2F%C3%A9%zz@[::1]/d', 's3c/é%zz', 'db://u:********@[::1]/d'],
  ['db://h/d?user=u&Pass%77ord=s3c@=t', 's3c@=t', 'db://h/d?user=u&Pass%77ord=********'],
  ['Host=h; PWD = s3c=ret ;Database=d', 's3c=ret', 'Host=h; PWD =********;Database=d'],
  ['Host=h;Password="s3c;""ret"', 's3c;"ret', 'Host=h;Password=********'],
])('reads and masks the password in %s', (template, password, maskedTemplate) => {
  const result = parseTemplate(template);

  expect([result.settings.get('password'), result.masked]).toEqual([password, maskedTemplate]);
});

it('uses the username and password fields without decoding them', () => {
  const fields = { username: 'a;b', password: '%41@{username}$&' };

  for (const template of [
    'db://{username}:{password}@h',
    'Server=h;User Id={username};Password={password}',
    'db://old@h',
  ]) {
    const { settings, masked } = parseTemplate(template, fields);
    expect(Object.fromEntries(settings)).toEqual({ host: 'h', user: fields.username, password: fields.password });
    expect(masked).toBe(template);
  }
});

it.each(['db://u:s3cret/x@h/d', 'db://u:1/s3cret@h/d', 'Host=h;Password=a;s3cret', 's3cret', 'db://h/{password}'])(
  'rejects %s without quoting it in the error',
  (template) => {
    expect(() => parseTemplate(template, { password: 's3cret' })).toThrow(/^The connection string (?!.*s3cret)/);
  },
);

it('names the missing field of a placeholder', () => {
  expect(() => parseTemplate('db://u:{password}@h')).toThrow('no "password" is set');
});
