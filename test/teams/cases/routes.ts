import { listRoutes } from '../../support/routes.ts';
import { buildQueryStep, fixture, stack, type Team } from '../environment.ts';
import { buildRouteProbes } from '../route-probes.ts';

const ALL_TEAMS_ROUTE = /^\/(metrics|admin\/queues)/;
const UNKNOWN_ID = '01900000-0000-7000-8000-000000000000';

/** A team that owns nothing. Its names are one letter away from those of `blue`, so they attract hints. */
const ABSENT_TEAM = {
  name: 'blux',
  serviceUrl: 'http://blux.invalid',
  fileId: UNKNOWN_ID,
  filePath: `csv/${UNKNOWN_ID}/blux.csv`,
  queryId: UNKNOWN_ID,
  bulkOperationId: UNKNOWN_ID,
};

/** Returns what `team` sees of everything that it owns, without the values that change with time. */
async function readTeamState({ api }: Team): Promise<string[]> {
  const lists = 'sagas gaps locks saga-definitions virtual-tables datasources capabilities files query-log'.split(' ');
  const responses = await Promise.all(lists.map((list) => api.get(`/api/${list}`)));
  return responses.map(({ text }) => text.replace(/"durationMs":\d+/g, ''));
}

async function listProtectedRoutes() {
  const routes = await listRoutes(stack.fabric);
  return routes.filter(({ method, scope }) => method !== 'HEAD' && scope !== 'public');
}

describe('routes', () => {
  it('has probes for exactly the routes that the key of a team can call', async () => {
    const routeNames: string[] = [];
    for (const { method, url, scope } of await listProtectedRoutes()) {
      if (scope !== 'admin' && !ALL_TEAMS_ROUTE.test(url)) routeNames.push(`${method} ${url}`);
      else expect([url, (await fixture.red.api.send(method, url.replace(/:\w+|\*/g, 'x'))).status]).toEqual([url, 403]);
    }

    expect(Object.keys(buildRouteProbes(ABSENT_TEAM)).sort()).toEqual(routeNames.sort());
  });

  it('responds for what another team owns as for what does not exist, and changes none of it', async () => {
    const { red, blue, model } = fixture;
    const stateBefore = await readTeamState(blue);
    const absentProbes = buildRouteProbes(ABSENT_TEAM);
    const replaceNames = (text: string) =>
      text
        .replaceAll('blue', 'blux')
        .replaceAll(blue.serviceUrl, ABSENT_TEAM.serviceUrl)
        .replace(new RegExp([blue.fileId, blue.queryId, blue.bulkOperationId].join('|'), 'g'), UNKNOWN_ID)
        .replace(/"durationMs":\d+/g, '');
    const sql = 'SELECT * FROM blux_orders';
    model.setCompletions({ sql, saga: { steps: [buildQueryStep(sql)] } });

    for (const [route, probes] of Object.entries(buildRouteProbes(blue))) {
      const method = route.split(' ')[0]!;
      for (const [index, [expectedStatus, ...request]] of probes.entries()) {
        const [, ...absentRequest] = absentProbes[route]![index]!;
        const response = await red.api.send(method, ...request);
        const absentResponse = await red.api.send(method, ...absentRequest);
        const context = { route, request, text: response.text };

        expect({ ...context, status: response.status }).toEqual({ ...context, status: expectedStatus });
        expect(absentResponse.text).not.toContain('blue');
        expect(replaceNames(response.text)).toBe(replaceNames(absentResponse.text));
      }
    }

    expect(await readTeamState(blue)).toEqual(stateBefore);
    expect(stateBefore.filter((text) => !text.includes('blue'))).toEqual([]);
    const prompts = model.listRequests().map(({ messages }) => JSON.stringify(messages));
    expect(prompts.map((prompt) => [/red_orders.*red_view/.test(prompt), prompt.includes('blue')])).toEqual(
      Array.from({ length: 8 }, () => [true, false]),
    );
  });

  it("counts and finds only the team's own sagas", async () => {
    const { api } = fixture.blue;
    const listIds = async (query: string) =>
      (await api.requestOk('GET', `/api/sagas?${query}`)).sagas.map(({ sagaId }: any) => sagaId);
    const countSagas = async (caller: typeof api) => {
      const { buckets, ...counts } = await caller.requestOk('GET', '/api/saga-counts');
      return {
        ...counts,
        compensated: buckets.reduce((sum: number, bucket: any) => sum + bucket.counts.compensated, 0),
      };
    };

    expect(await countSagas(stack.api)).toMatchObject({
      underWay: 2,
      needingAttention: 2,
      openGaps: 2,
      compensated: 2,
    });
    expect(await countSagas(api)).toMatchObject({ underWay: 1, needingAttention: 1, openGaps: 1, compensated: 1 });
    for (const query of ['', 'label=kind:order', 'name=blue-name', 'search=blue-'])
      expect(await listIds(query)).toEqual(['blue-waiting', 'blue-gap', 'blue-compensated']);
    expect(await listIds('status=running,compensated')).toEqual(['blue-waiting', 'blue-compensated']);
    expect(await listIds('table=blue_orders')).toEqual(['blue-compensated']);
    const { nextCursor } = await api.requestOk('GET', '/api/sagas?limit=1');
    expect(await listIds(`limit=1&cursor=${nextCursor}`)).toEqual(['blue-gap']);
  });

  it('lists only the visible tables in INFORMATION_SCHEMA, in a query and in a step', async () => {
    const sql = 'SELECT DISTINCT TABLE_NAME FROM INFORMATION_SCHEMA.COLUMNS ORDER BY 1';

    for (const { name, api } of [fixture.red, fixture.blue]) {
      const rows = ['orders', 'shared', 'upload', 'view'].map((table) => ({ TABLE_NAME: `${name}_${table}` }));
      expect((await api.requestOk('POST', '/api/query', { sql })).rows).toEqual(rows);
      expect((await api.run({ steps: [buildQueryStep(sql)] })).steps[0].output.rows).toEqual(rows);
    }
  });
});
