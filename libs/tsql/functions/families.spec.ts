import { readFileSync, writeFileSync } from 'node:fs';
import { parseCases, openEngine } from '../../../test/support/tsql.ts';
import { FAMILIES } from './families.ts';
import { TABLE_FUNCTIONS } from './table.ts';

const PAGE = new URL('../../../docs/tsql.md', import.meta.url);
const LIST = /(?<=<!-- functions -->\n\n)[^]*(?=\n\n<!-- end -->)/;

it('lists every function in the docs (UPDATE_DOCS=1 rewrites the list)', () => {
  const sections = Object.entries({ ...FAMILIES, Table: TABLE_FUNCTIONS }).map(([title, family]) => {
    const calls = Object.entries(family).map(
      ([name, { parameters }]) => `\`${name}${name.startsWith('CURRENT_') ? '' : `(${parameters})`}\``,
    );
    return `### ${title}\n\n${calls.join(', ')}`;
  });
  const list = sections.join('\n\n');
  if (process.env.UPDATE_DOCS)
    writeFileSync(
      PAGE,
      readFileSync(PAGE, 'utf8').replace(LIST, () => list),
    );

  expect(LIST.exec(readFileSync(PAGE, 'utf8'))[0]).toBe(list);
});

it('returns the results that the examples in the docs show', async () => {
  const [, examples] = /```sql\n([^]*?)```/.exec(readFileSync(PAGE, 'utf8'));
  const engine = await openEngine();
  for (const [sql, row] of parseCases(examples.replaceAll('--', '=>'))) expect(await engine.run(sql)).toBe(row);
  engine.close();
});
