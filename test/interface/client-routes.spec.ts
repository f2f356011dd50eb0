import { globSync, readFileSync } from 'node:fs';

const API_TYPES_PATH = 'libs/client/api-types.ts';

it('has a call in the TypeScript SDK for each route of the API', () => {
  const routes = readFileSync(API_TYPES_PATH, 'utf8').match(/(?<=^ {2})'[A-Z]+ \/[^']+'/gm)!;
  const sourceText = globSync('libs/client/*.ts', { exclude: [API_TYPES_PATH, '**/*.spec.ts'] })
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');

  expect(routes).toContain("'POST /api/sagas'");
  expect(routes.filter((route) => !sourceText.includes(route))).toEqual([]);
});
