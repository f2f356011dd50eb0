import { registerRestResource, getQueryProblem, runQuery, queryRowValues, stack } from './environment.ts';

export function defineRestSourceTests() {
  const items = [1, 2, 3, 4, 5].map((id) => ({ id, title: `Item ${id}` }));
  const getPage = (startIndex: number) => items.slice(startIndex, startIndex + 2);
  const serveResource = (path: string, buildReply: (search: URLSearchParams) => object) =>
    stack.service.on(path, ({ url }) => buildReply(new URL(url, stack.service.url).searchParams));
  const getNextOffset = (startIndex: number) => (startIndex + 2 < items.length ? startIndex + 2 : null);

  it.each([
    ['by_page', { type: 'page', size: 50 }, (search) => ({ body: { rows: getPage((search.get('page') - 1) * 2) } })],
    [
      'by_offset',
      { type: 'offset', parameter: 'skip' },
      (search) => ({ body: { rows: getPage(+search.get('skip')) } }),
    ],
    [
      'by_cursor',
      { type: 'cursor', nextPath: 'meta.next' },
      (search) => ({
        body: { rows: getPage(+search.get('cursor')), meta: { next: getNextOffset(+search.get('cursor')) } },
      }),
    ],
    [
      'by_url',
      { type: 'link', nextPath: 'next' },
      (search) => {
        const nextOffset = getNextOffset(+search.get('at'));
        return {
          body: {
            rows: getPage(+search.get('at')),
            next: nextOffset && `${stack.service.url}/by_url?at=${nextOffset}`,
          },
        };
      },
    ],
    [
      'by_odata',
      { type: 'link', nextPath: '@odata.nextLink' },
      (search) => {
        const nextOffset = getNextOffset(+search.get('at'));
        return {
          body: {
            total: 5,
            rows: getPage(+search.get('at')),
            ...(nextOffset && { '@odata.nextLink': `?at=${nextOffset}` }),
          },
        };
      },
    ],
    [
      'by_link',
      undefined,
      (search) => {
        const nextOffset = getNextOffset(+search.get('at'));
        const link = `<?at=0>; rel="first"${nextOffset ? `, <?at=${nextOffset}>; rel="next"` : ''}`;
        return { headers: { link }, body: { rows: getPage(+search.get('at')) } };
      },
    ],
  ])('is read to its last page, or until TOP is satisfied: %s', async (name, paging, buildReply) => {
    await registerRestResource(name, { options: { rowsPath: 'rows', paging } });
    serveResource(`/${name}`, buildReply);

    expect(await queryRowValues(`SELECT TOP 3 id FROM ${name}`)).toEqual([[1], [2], [3]]);
    expect(stack.service.calls).toHaveLength(2);
    expect((await runQuery(`SELECT * FROM ${name}`)).rows).toEqual(items);
  });

  it('receives its credentials and the equality filters, which the engine reapplies', async () => {
    await stack.api.addService('guarded', `${stack.service.url}/v1`, { password: 'a-token' });
    const options = { filterParameters: { title: 'q' } };
    await registerRestResource('found', { dataSourceName: 'guarded', predicateCapabilities: 'Partial', options });
    stack.service.on('/v1/found', { body: [{ ID: 1, title: 'a&b' }, { id: 1, title: 'A&B' }, { id: 1 }] });

    expect(await queryRowValues("SELECT * FROM found WHERE title = 'a&b' AND id = 1")).toEqual([[1, 'a&b']]);
    expect(stack.service.calls).toMatchObject([
      { url: '/v1/found?q=a%26b', headers: { authorization: 'Bearer a-token' } },
    ]);
  });

  it('has its columns inferred from the first page when none are declared', async () => {
    const body = '[{"id":9007199254740993,"price":1,"tags":[]},{"ID":2,"price":0.1,"lat":1e-12,"zip":"01","ok":true}]';
    stack.service.on('/sampled', { body });
    await registerRestResource('sampled', { columns: undefined });

    const { columns, rowCount } = await runQuery('SELECT * FROM sampled');

    expect([rowCount, columns.map(({ name, type }: any) => `${name} ${type}`).join()]).toEqual([
      2,
      'id long,price decimal,tags Json,lat double,zip string,ok bool',
    ]);
  });

  it('is retried after a 429, and may end its pages with a 204', async () => {
    await registerRestResource('limited', { options: { paging: { type: 'page' } } });
    stack.service.on('/limited', { status: 429, headers: { 'retry-after': '0' } }, { body: items }, { status: 204 });

    expect((await runQuery('SELECT * FROM limited')).rows).toEqual(items);
  });

  it('has its timestamps converted to UTC, and its numbers read exactly', async () => {
    const columns = [
      { name: 'meta.at', type: 'DateTime' },
      { name: 'sum', type: 'decimal' },
    ];
    await registerRestResource('events', { columns });
    stack.service.on('/events', { body: [{ meta: { at: '2024-01-01T00:30:00+02:00' }, sum: 1e-7 }] });

    expect(await queryRowValues('SELECT * FROM events')).toEqual([['2023-12-31T22:30:00Z', 1e-7]]);
  });

  it.each([
    ['an error on a later page', [{ body: items }, { status: 500 }], /returned status 500/],
    ['an ignored page number', [{ body: items }], /repeats a page/],
    [
      'a repeated page whose body differs only outside its rows',
      [{ body: items }, { body: `${JSON.stringify(items)} ` }, { body: [] }],
      /repeats a page/,
    ],
    ['a permanent rate limit', [{ status: 429, headers: { 'retry-after': '0' } }], /returned status 429/],
    [
      'a Retry-After that is too long',
      [{ status: 503, headers: { 'retry-after': '9999' } }, { body: [] }],
      /returned status 503/,
    ],
    ['a response with no array', [{ body: { items } }], /not an array/],
    ['a response that is not JSON', [{ body: '<html>' }], /not JSON/],
    ['a fraction in an int', [{ body: [{ id: 1.5 }] }, { body: [] }], /Row 1 .* "1.5" in column "id"/],
  ])('fails the query on %s', async (name, replies, detail) => {
    await registerRestResource(name, { sourceName: 'failing', options: { paging: { type: 'page' } } });
    stack.service.on('/failing', ...replies);

    expect((await getQueryProblem(`SELECT * FROM [${name}]`)).detail).toMatch(detail);
  });

  it.each([
    ['mistyped', 'meta.nxet'],
    ['an object', 'meta'],
    ['a flag', 'meta.more'],
  ])('fails the query when its nextPath is %s', async (name, nextPath) => {
    const options = { rowsPath: 'items', paging: { type: 'cursor', nextPath } };
    await registerRestResource(name, { sourceName: 'cursors', options });
    stack.service.on('/cursors', { body: { items, meta: { next: 'b', more: true } } });

    expect((await getQueryProblem(`SELECT * FROM [${name}]`)).detail).toContain(`no cursor or URL at "${nextPath}"`);
  });

  it.each([
    ['a null cursor', { items, total: 5, meta: { next: null } }, false],
    ['a null above the cursor', { items, total: 5, meta: null }, false],
    ['nothing but rows', { items, meta: { more: false } }, false],
    ['a cursor that it may omit', { items, total: 5 }, true],
  ])('may have one page with %s', async (name, body, mayOmitNext) => {
    const options = { rowsPath: 'items', paging: { type: 'cursor', nextPath: 'meta.next', mayOmitNext } };
    await registerRestResource(name, { sourceName: 'cursors', options });
    stack.service.on('/cursors', { body });

    expect((await runQuery(`SELECT * FROM [${name}]`)).rows).toEqual(items);
  });

  it.each([
    ['next', { body: { count: 6, items, next: '/unpaged?page=2' } }],
    ['@odata.nextLink', { body: { items, '@odata.nextLink': '?$skip=5' } }],
    ['meta.next_cursor', { body: { items, meta: { next_cursor: 'b' } } }],
    ['links', { body: { items, links: [{ rel: 'next', href: '?at=5' }] } }],
    ['has_more', { body: { items, has_more: true } }],
    ['totalElements', { body: { items, totalElements: 6 } }],
    ['x-total-count', { body: { items }, headers: { 'x-total-count': '6' } }],
  ])('names the paging option when it has none and %s indicates more rows', async (indicator, reply) => {
    const name = `unpaged_${indicator.replace(/\W/g, '')}`;
    stack.service.on('/unpaged', reply);
    await registerRestResource(name, { sourceName: 'unpaged', columns: undefined, options: { rowsPath: 'items' } });

    expect((await getQueryProblem(`SELECT * FROM ${name}`)).detail).toContain(`"${indicator}", but "options.paging"`);
    expect(await queryRowValues(`SELECT TOP 1 id FROM ${name}`)).toEqual([[1]]);
  });

  it.each([
    ['a total that equals its row count', { items, count: 5, next: null, offset: 0, nextBilling: 'May' }, undefined],
    ['a cursor and a false has_more', { items, cursor: 'e', has_more: false }, undefined],
    ['the paging type none', { items, total: 129 }, { type: 'none' }],
  ])('is one page with %s', async (name, body, paging) => {
    await registerRestResource(name, { sourceName: 'single', options: { rowsPath: 'items', paging } });
    stack.service.on('/single', { body });

    expect((await runQuery(`SELECT * FROM [${name}]`)).rows).toEqual(items);
  });

  const pageNumberPaging = { type: 'page' };
  const cursorPaging = { type: 'cursor', nextPath: 'next' };

  it.each([
    ['null rows', pageNumberPaging, {}, { body: { items: null } }],
    [
      'null rows beside success codes',
      pageNumberPaging,
      {},
      { body: { code: 200, errcode: 0, status: 'ok', items: null } },
    ],
    ['no rows member', cursorPaging, {}, { body: { kind: 'list' } }],
    ['an empty page that repeats its cursor', cursorPaging, {}, { body: { items: [], next: 'b' } }],
    ['a 404 for a page number', pageNumberPaging, {}, { status: 404 }],
    ['a 404 for a cursor after the total', cursorPaging, { total: 5 }, { status: 404 }],
    ['a 400 after the total', pageNumberPaging, { total: 5 }, { status: 400 }],
  ])('ends at %s', async (name, paging, metadata, lastReply) => {
    await registerRestResource(name, { sourceName: 'ending', options: { rowsPath: 'items', paging } });
    stack.service.on('/ending', { body: { items, next: 'b', ...metadata } }, lastReply);

    expect((await runQuery(`SELECT * FROM [${name}]`)).rows).toEqual(items);
  });

  it.each([
    [
      'an empty page after a skipped page 0',
      pageNumberPaging,
      { totalElements: 10 },
      { body: { items: [] } },
      /total of 10 rows/,
    ],
    ['a 404 before the total', pageNumberPaging, { total: 6 }, { status: 404 }, /returned status 404/],
    ['a 404 for a cursor that may have expired', cursorPaging, {}, { status: 404 }, /returned status 404/],
    ['no rows member before the total', pageNumberPaging, { total: 6 }, { body: { message: 'Slow down' } }, /no array/],
    ['an HTTP error code in the body', pageNumberPaging, {}, { body: { code: 429, items: null } }, /with an error/],
    ['a non-zero error code', pageNumberPaging, {}, { body: { errcode: 40_001 } }, /with an error/],
    ['a failure status', cursorPaging, {}, { body: { status: 'FAILED', items: null } }, /with an error/],
    [
      'an error under status 200',
      pageNumberPaging,
      {},
      { body: { items: null, errors: [{ code: 1 }] } },
      /with an error/,
    ],
  ])('fails the query instead of ending at %s', async (name, paging, metadata, lastReply, detail) => {
    await registerRestResource(name, { sourceName: 'ending', options: { rowsPath: 'items', paging } });
    stack.service.on('/ending', { body: { items, next: 'b', ...metadata } }, lastReply);

    expect((await getQueryProblem(`SELECT * FROM [${name}]`)).detail).toMatch(detail);
  });

  it('is not read from a next link on another origin', async () => {
    const otherOrigin = stack.service.url.replace('127.0.0.1', 'localhost');
    stack.service.on('/products', { headers: { link: `<${otherOrigin}/more>; rel=next` }, body: { data: { items } } });

    expect((await getQueryProblem('SELECT * FROM products')).detail).toMatch(/another origin/);
    expect(stack.service.calls).toHaveLength(1);
  });

  it('has its options validated on registration', async () => {
    await expect(registerRestResource('typo', { options: { rowsPth: 'x' } })).rejects.toThrow(
      /Did you mean .*rowsPath/,
    );
  });
}
