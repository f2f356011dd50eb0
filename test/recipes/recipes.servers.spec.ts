import { readdirSync } from 'node:fs';
import { getGapReasons } from '../support/api.ts';
import { useStack } from '../support/stack.ts';
import { useRecipeEnvironment } from './environment.ts';
import { injectFailure, LAST_STEP_ID, listStepPaths, readDocuments } from './fault-injection.ts';
import { listRecipeFiles, type RecipeCase } from './recipe.ts';

const recipes: RecipeCase[] = [];
for (const fileName of readdirSync(new URL('cases', import.meta.url)).sort())
  recipes.push(...(await import(`./cases/${fileName}`)).default);

const stack = useStack({ KIWI_PUBLIC_URL: 'https://fabric.example.com' });

it('has a case for every file in examples/recipes', () => {
  const usedFiles = recipes.flatMap(({ file, definitions = [] }) => [
    file,
    ...definitions.map((name) => `${name}.definition`),
  ]);

  expect(new Set(usedFiles)).toEqual(new Set(listRecipeFiles()));
});

describe.each(recipes.map((recipe) => [[recipe.file, recipe.scenario].filter(Boolean).join(', '), recipe] as const))(
  '%s',
  (_title, recipe) => {
    const { context, readState, runSaga } = useRecipeEnvironment(stack, recipe);
    const stepPaths = [...listStepPaths(readDocuments(recipe)), LAST_STEP_ID];

    it('succeeds', async () => {
      const result = await runSaga(readDocuments(recipe));

      expect([result.status, result.errorMessage ?? null, result.gaps]).toEqual(['succeeded', null, []]);
      expect(stepPaths).toEqual(expect.arrayContaining(Object.keys(recipe.failures ?? {})));
      await recipe.verify(result, context);
    });

    it.each(stepPaths)('ends in the expected state when %s fails', async (stepPath) => {
      const { status, gaps = {}, verify } = recipe.failures?.[stepPath] ?? { status: 'compensated' };
      const documents = readDocuments(recipe);
      injectFailure(documents, stepPath);
      const initialState = await readState();
      const verifyRestored = async () => expect(await readState()).toEqual(initialState);

      const result = await runSaga(documents);

      const failedPaths = result.steps
        .filter((step: any) => step.status === 'failed')
        .map(({ id }: any) => id.replace(/\[\d+\]/g, ''));
      expect(failedPaths).toContain(stepPath);
      expect([result.status, getGapReasons(result)]).toEqual([status, gaps]);
      await (verify ?? verifyRestored)(result, context);
    });
  },
);
