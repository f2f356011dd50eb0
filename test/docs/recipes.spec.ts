import { listRecipeFiles, readRecipeFile } from '../recipes/recipe.ts';
import { readProjectFile } from './manual.ts';

const sections = readProjectFile('docs/recipes.md')
  .split(/^## /m)
  .slice(1)
  .map((text) => ({
    title: text.split('\n')[0]!,
    files: [...text.matchAll(/\]\(\.\.\/examples\/recipes\/(.*?)\.json\)/g)].map(([, name]) => name!),
    excerpts: [...text.matchAll(/^```json\n(.*?)^```$/gms)].flatMap(([, json]) => JSON.parse(json!)),
  }));

/** Lists `value` and every array and object inside it. */
function listSubtrees(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(listSubtrees)] : [];
}

it('links to every file in examples/recipes', () => {
  expect(new Set(sections.flatMap(({ files }) => files))).toEqual(new Set(listRecipeFiles()));
});

it.each(sections)('quotes the linked files exactly in "$title"', ({ files, excerpts }) => {
  const subtrees = files.map(readRecipeFile).flatMap(listSubtrees);

  for (const excerpt of excerpts) expect(subtrees).toContainEqual(excerpt);
});

it.each(listRecipeFiles())('uses no raw SQL in %s', (name) => {
  expect(JSON.stringify(readRecipeFile(name))).not.toMatch(/"(actionSql|compensationSql)"/);
});
