import { getStepStatuses } from '../support/api.ts';
import { type Service, startService } from '../support/service.ts';
import type { Database, useStack } from '../support/stack.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { RecipeDocuments } from './fault-injection.ts';
import type { RecipeCase, RecipeContext } from './recipe.ts';

const DATABASE_SOURCE = 'shop';

/**
 * Registers the sources of `recipe` for the tests of the enclosing `describe`, and resets their state before each test.
 * They are deleted afterwards, so that recipes can use the same names.
 */
export function useRecipeEnvironment(stack: ReturnType<typeof useStack>, recipe: RecipeCase) {
  const services: Record<string, Service> = {};
  const effects = new Map<string, unknown>();
  let database: Database | undefined;
  const context: RecipeContext = {
    get api() {
      return stack.api;
    },
    sql: (text, values) => database!.sql(text, values),
    services,
    effects,
  };

  beforeAll(async () => {
    if (recipe.schema) {
      database = await stack.createDatabase(recipe.schema);
      await stack.api.addDatabase(DATABASE_SOURCE, database.url);
    }
    for (const [name, options] of Object.entries(recipe.services ?? {})) {
      services[name] = await startService();
      await stack.api.addService(name, services[name].url, { options });
    }
    for (const body of recipe.capabilities ?? []) await stack.api.requestOk('POST', '/api/capabilities', body);
  });

  beforeEach(async () => {
    if (database) {
      const tableNames = Object.keys(await database.dump());
      await database.sql(`TRUNCATE ${tableNames.join()} RESTART IDENTITY; ${recipe.seed ?? ''}`);
    }
    effects.clear();
    for (const service of Object.values(services)) service.reset();
    recipe.mockServices?.(context);
  });

  // A saga with an open gap may be unfinished, which prevents the deletion of its sources.
  afterEach(async () => {
    for (;;) {
      const [gap] = (await stack.api.requestOk('GET', '/api/gaps')).gaps;
      if (!gap) return;
      await stack.api.repairGap(gap.sagaId, gap.stepId, {
        action: gap.actions.includes('accept') ? 'accept' : 'not_applied',
      });
    }
  });

  afterAll(async () => {
    await Promise.all(Object.values(services).map((service) => service.close()));
    for (const name of recipe.definitions?.toReversed() ?? []) await stack.api.delete(`/api/saga-definitions/${name}`);
    for (const { tableName } of (await stack.api.requestOk('GET', '/api/capabilities')).capabilities)
      await stack.api.requestOk('DELETE', `/api/capabilities/${tableName}`);
    for (const name of [...Object.keys(services), ...(database ? [DATABASE_SOURCE] : [])])
      await stack.api.requestOk('DELETE', `/api/datasources/${name}`);
  });

  return {
    context,
    readState: async () => ({ tables: await database?.dump(), effects: new Map(effects) }),

    /** Saves the definitions, runs the request until it is inactive, and returns its result. */
    runSaga: async ({ request, definitions }: RecipeDocuments) => {
      for (const [name, body] of definitions) await stack.api.requestOk('PUT', `/api/saga-definitions/${name}`, body);
      if (!recipe.onWaiting) return stack.api.run(request);
      const sagaId = await stack.api.submit(request);
      const handlers = new Map(Object.entries(recipe.onWaiting));
      for (;;) {
        const { result, stepId } = await waitUntilInactiveOrWaiting(context, sagaId, [...handlers.keys()]);
        if (stepId === undefined) return result;
        await handlers.get(stepId)!(sagaId, context);
        handlers.delete(stepId);
      }
    },
  };
}

/** Returns the saga's result once it is inactive, or once one of `stepIds` is waiting, with that id. */
function waitUntilInactiveOrWaiting({ api }: RecipeContext, sagaId: string, stepIds: string[]) {
  return waitUntil(async () => {
    const result = await api.getSaga(sagaId);
    const statuses = getStepStatuses(result);
    const stepId = stepIds.find((id) => statuses[id] === 'waiting');
    if (stepId === undefined) expect(result.status).not.toMatch(/^(running|compensating)$/);
    return { result, stepId };
  });
}
