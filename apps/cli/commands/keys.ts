import type { Command, Option } from 'commander';
import type { Caller, KeyChange, NewKey, UpdateOptions } from '#client';
import { addCommand, addCommandGroup, createIfMatchOption, createListOption, withSession } from '../define.ts';
import { UsageError } from '../exit.ts';
import { formatLocalTime } from '../terminal/text.ts';

const RESETTABLE_FIELDS = ['team', 'areas', 'sources', 'definitions', 'expiresAt'];

export function addKeyCommands(fabric: Command): void {
  const key = addCommandGroup(fabric, 'key', 'keys', 'Create, list, change and revoke API keys');

  withGrantOptions(
    addCommand(key, 'create <name>', 'Create a key, and print it only once. --team sets its team', [
      'reports --scopes query',
      'loader --scopes files,query --areas drop/sales',
      "storefront --scopes saga --team rentals --definitions 'rental-*' --no-inline-steps",
    ]).addOption(createScopesOption().makeOptionMandatory()),
  ).action(
    withSession(async ({ client, out, options: { team } }, name: string, options: Omit<NewKey, 'name'>) => {
      const createdKey = await client.createKey({ name, team, ...options });
      out.printResult(createdKey, () => {
        out.printLine(createdKey.key);
        out.printNote(
          `The key is shown only once. Its id is ${createdKey.id}, and its team is ${formatTeam(createdKey)}.`,
        );
      });
    }),
  );

  withGrantOptions(
    addCommand(key, 'update <id>', "Change a key's grants. --team moves it to that team", [
      '0194a6c2-7b1e-7c55-8a3d-5f0e9d2b41aa --sources shop,payments',
      '0194a6c2-7b1e-7c55-8a3d-5f0e9d2b41aa --reset sources,expiresAt',
    ])
      .option('--name <name>', 'the new name')
      .addOption(createScopesOption()),
  )
    .addOption(createListOption('--reset <fields>', `give these their defaults again: ${RESETTABLE_FIELDS.join(', ')}`))
    .addOption(createIfMatchOption())
    .action(
      withSession(
        async (
          { client, out, options: { team } },
          id: string,
          { reset = [], ifMatch, ...change }: KeyChange & UpdateOptions & { reset?: string[] },
        ) => {
          const unknownField = reset.find((field) => !RESETTABLE_FIELDS.includes(field));
          if (unknownField !== undefined)
            throw new UsageError(`--reset takes ${RESETTABLE_FIELDS.join(', ')}, and not "${unknownField}".`);
          const resets = Object.fromEntries(reset.map((field) => [field, null]));
          const updatedKey = await client.updateKey(id, { team, ...change, ...resets }, { ifMatch });
          out.printResult(updatedKey, () => out.printRecord(describeGrants(updatedKey)));
        },
      ),
    );

  addCommand(key, 'list', 'List the keys that are not revoked', ['']).action(
    withSession(async ({ client, out }) => {
      out.printList(await client.listKeys(), {
        ID: ({ id }) => id,
        NAME: ({ name }) => name,
        PREFIX: ({ prefix }) => prefix ?? '',
        TEAM: formatTeam,
        SCOPES: ({ scopes, areas }) => [...scopes, ...areas].join(),
        CREATED: ({ createdAt }) => formatLocalTime(createdAt),
        'LAST USED': ({ lastUsedAt }) => (lastUsedAt ? formatLocalTime(lastUsedAt) : ''),
        EXPIRES: ({ expiresAt }) => (expiresAt ? formatLocalTime(expiresAt) : ''),
      });
    }),
  );

  addCommand(key, 'revoke <id>', 'Revoke a key', ['0194a6c2-7b1e-7c55-8a3d-5f0e9d2b41aa']).action(
    withSession(async ({ client, out }, id: string) => out.printMessage(await client.revokeKey(id))),
  );

  addCommand(fabric, 'whoami', 'Check the address and the key, and show its scopes and grants', ['']).action(
    withSession(async ({ client, out }) => {
      const caller = await client.me();
      out.printResult(caller, () =>
        out.printRecord({
          server: client.baseUrl,
          ...describeGrants(caller),
        }),
      );
    }),
  );
}

function createScopesOption(): Option {
  return createListOption('--scopes <scopes>', 'of query, saga, rawsql, files, define, operate and admin');
}

function withGrantOptions(command: Command): Command {
  return command
    .addOption(createListOption('--areas <storage/area>', 'the storage areas that the key may read'))
    .addOption(createListOption('--sources <names>', 'the only sources that exist for the key'))
    .addOption(createListOption('--definitions <patterns>', 'the only definitions that it may read and run'))
    .option('--inline-steps', 'let it submit steps of its own')
    .option('--no-inline-steps', 'let it run only definitions')
    .option('--expires-at <time>', 'reject it from this ISO 8601 date or time on');
}

function formatTeam({ team }: Caller): string {
  return team ?? '(all)';
}

function describeGrants(caller: Caller): Record<string, string | undefined> {
  const { name, scopes, areas, sources, definitions, inlineSteps } = caller;
  const formatNames = (names: string[] | null): string | undefined =>
    names ? names.join(', ') || '(none)' : undefined;
  return {
    key: name,
    scopes: [...scopes, ...areas].join(', '),
    team: formatTeam(caller),
    sources: formatNames(sources),
    definitions: formatNames(definitions),
    'inline steps': inlineSteps ? undefined : 'no',
  };
}
