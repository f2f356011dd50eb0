import { parseMongoAddress } from './address.ts';
import { MongoServer } from './server.ts';

const parseTemplate = (connectionStringTemplate: string, login = {}) =>
  parseMongoAddress({ name: 'shop', connectionStringTemplate, options: {}, ...login });

it.each([
  ['mongodb://ann:s%40cret@a:1/shop', 'mongodb://ann:********@a:1/shop', false],
  ['mongodb://ann:s@cret@b,a:1/shop', 'mongodb://ann:********@b,a:1/shop', true],
  ['mongodb+srv://ann:s%40cret@db.example.com/shop', 'mongodb+srv://ann:********@db.example.com/shop', true],
  [
    'Host=a;Database=shop;User=ann;Password=s@cret;Replica Set=rs',
    'Host=a;Database=shop;User=ann;Password=********;Replica Set=rs',
    true,
  ],
])('removes the password from %s', (template, maskedTemplate, isCluster) => {
  const address = parseTemplate(template);

  expect(address).toMatchObject({ masked: maskedTemplate, isCluster, auth: { username: 'ann', password: 's@cret' } });
  expect(address.url + address.location).not.toContain('cret');
});

it('keeps every readPreferenceTags in order, including the empty one', () => {
  const tags = 'readPreferenceTags=dc:ny,rack:1&readPreferenceTags=dc:ny&readPreferenceTags=';

  const { client } = new MongoServer(parseTemplate(`mongodb://a/shop?readPreference=secondary&${tags}`));

  expect(client.readPreference.tags).toEqual([{ dc: 'ny', rack: '1' }, { dc: 'ny' }, {}]);
});

it('masks secret options and substitutes placeholders', () => {
  const template =
    'mongodb://{username}:{password}@a/shop?tlsCertificateKeyFilePassword=one&authMechanismProperties=TOKEN:two';

  const { masked, auth } = parseTemplate(template, { username: 'ann', password: 'a/b' });

  expect(masked).toBe(template.replace(/one|TOKEN:two/g, '********'));
  expect(auth).toEqual({ username: 'ann', password: 'a/b' });
});

it.each([
  ['https://a/shop', /must start with mongodb:/],
  ['mongodb://a', /names no database/],
  ['mongodb:///shop', /names no host/],
  ['mongodb://ann:top/secret@a/shop', /^(?!.*secret).*not a valid URL/],
])('rejects %s', (template, message) => {
  expect(() => parseTemplate(template)).toThrow(message);
});
