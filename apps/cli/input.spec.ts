import { ExactNumber } from '#client';
import { UsageError } from './exit.ts';
import { parsePairs } from './input.ts';

it.each([
  [['least=100,tier=gold'], { least: 100, tier: 'gold' }],
  [['a=1', '@b=-2.5, c=true,d=null'], { a: 1, b: -2.5, c: true, d: null }],
  [['id=9007199254740993'], { id: new ExactNumber('9007199254740993') }],
  [['zip=01220,code=1e5,day=2030-01-31,none='], { zip: '01220', code: '1e5', day: '2030-01-31', none: '' }],
  [['name=Smith, John,url=a?b=c'], { name: 'Smith, John', url: 'a?b=c' }],
  [[`a='100',b="x,y=z",c=O'Brien`], { a: '100', b: 'x,y=z', c: "O'Brien" }],
  [['ids=[1,2],to={"a":[1],"b":2},like=[a-c]'], { ids: [1, 2], to: { a: [1], b: 2 }, like: '[a-c]' }],
  [['to={"dn":"cn=a,ou=b"},tags=["x\\",y=z"],n=1'], { to: { dn: 'cn=a,ou=b' }, tags: ['x",y=z'], n: 1 }],
  [['like=[a-c]%,ids=[1],size=[5",n=1'], { like: '[a-c]%', ids: [1], size: '[5"', n: 1 }],
  [['delimiter=,'], { delimiter: ',' }],
  [['text=two\nlines,größe=1'], { text: 'two\nlines', größe: 1 }],
])('parses %j', (lists, expected) => {
  expect(parsePairs(lists)).toEqual(expected);
});

it.each(['least', '=1', '', 'a,b=1'])('rejects %j', (list) => {
  expect(() => parsePairs([list])).toThrow(UsageError);
});
